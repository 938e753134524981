"""Each limit of the contract, just below it and just past it, with the server's memory capped.

The cap on time is the client's time-out, which only work that grows out of proportion can meet.
"""

import asyncio
import json

import psutil
import pytest

from engine import limits
from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.mock import Raw, Say
from tests.support.run_environment import LocalEnvironment
from tests.support.team import SPEC, errors

pytestmark = pytest.mark.standalone

MB = 1024 * 1024
CASES = "assistants/bot/test-cases"


@pytest.fixture
def server(server_process):
    return server_process


@pytest.fixture(autouse=True)
def capped(server, team):
    """The web process and the worker may each grow by 1 GB, and must still be there afterwards."""
    if not hasattr(psutil, "RLIMIT_DATA"):
        pytest.skip("This system cannot cap another process's memory")
    team.assistant()
    web = psutil.Process(server.process.pid)
    before = {each: each.rlimit(psutil.RLIMIT_DATA) for each in [web, *web.children()]}
    for process, (_, hard) in before.items():
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 1024 * MB, hard))
    yield
    for process, limit in before.items():
        process.rlimit(psutil.RLIMIT_DATA, limit)


def test_a_json_request_may_have_20_mb(team):
    body = json.dumps({"name": "large", "content": "word " * MB}).encode()
    assert team.post(CASES, content=body.ljust(20 * MB)).status_code == 201
    assert "20 MB" in errors(team.post(CASES, content=body.ljust(20 * MB + 1)), 413)[None]


def test_an_imported_file_may_have_50_mb(team):
    rows = "".join(f"{number} {'word ' * 10_000}\n" for number in range(1040))
    file = f"question\n{rows}last".encode().ljust(50 * MB, b"t")
    imported = team.ok("POST", f"{CASES}/import", files={"file": ("cases.csv", file)})
    assert imported["created"] == 1041
    refused = team.post(f"{CASES}/import", files={"file": ("cases.csv", file + b"t")})
    assert "50 MB" in errors(refused)["file"]


def test_an_upload_may_have_25_mb(team):
    assert team.ok("POST", "uploads", files={"file": b"a" * 25 * MB})["size"] == 25 * MB
    assert "25 MB" in errors(team.post("uploads", files={"file": b"a" * (25 * MB + 1)}))["file"]


def nested(levels, beneath):
    """A case whose stub makes it this deep, when it lies `beneath` so many levels itself."""
    lists = levels - beneath - 2
    return f'{{"name": "deep", "content": "Hi", "stubs": {{"t": {"[" * lists}{"]" * lists}}}}}'


def test_json_and_yaml_may_nest_64_deep(team):
    def as_yaml(levels):
        file = ("cases.yaml", f"tests:\n  - {nested(levels, beneath=2)}\n")
        return team.post(f"{CASES}/import", files={"file": file})

    assert team.post(CASES, content=nested(64, beneath=0)).status_code == 201
    assert as_yaml(64).is_success
    for levels in (65, 1_000_000):
        assert (
            "The body is not valid JSON"
            in errors(team.post(CASES, content=nested(levels, 0)))[None]
        )
        assert "nest" in errors(as_yaml(levels))[None].lower()
    assert "64 levels" in team.post(CASES, content=nested(65, beneath=0)).text


def test_a_request_may_hold_50_000_cases_and_a_suite_run_200_000_runs(team):
    team.timeout = 900  # These requests are large, and the machine may be slow.
    cases = [{"name": str(number), "content": "Hi", "repeats": 4} for number in range(50_001)]
    assert "50,000" in team.post(CASES, json=cases).text
    sheet = "question\n" + "".join(f"Question {number}\n" for number in range(50_001))
    assert "50,000" in team.post(f"{CASES}/import", files={"file": ("cases.csv", sheet)}).text
    assert team.post(CASES, json=cases[:-1]).status_code == 201

    one_more = {"tests": [{"name": "one more", "content": "Hi"}], "include_stored": True}
    assert "200,000" in errors(team.post("assistants/bot/suite-runs", json=one_more))["repeats"]
    # An estimate selects as a start does. `bench.tenants` queues this many cases.
    estimate = "assistants/bot/suite-runs/estimate"
    assert "200,000" in errors(team.post(estimate, json=one_more))["repeats"]
    assert team.ok("POST", estimate, {})["runs"] == 200_000


def test_a_conversation_has_20_turns_by_default_and_100_at_most(team):
    talk = {"simulated_scenario": "Keep talking.", "test_type": "conversation"}
    runs = team.play_all({"default": talk, "most": talk | {"max_conversation_turns": 100}})
    ended = {name: (run["ending"], len(run["turns"])) for name, run in runs.items()}
    assert ended == {"default": ("turn_limit", 20), "most": ("turn_limit", 100)}
    refused = team.post(CASES, json={"name": "x", **talk, "max_conversation_turns": 101})
    assert "100" in errors(refused)["max_conversation_turns"]


@pytest.mark.parametrize(("tool_calls", "ending"), [(49, "completed"), (50, "step_limit")])
def test_a_turn_may_call_the_model_50_times(team, mock, tool_calls, ending):
    mock.answer(*[Say(tool_calls=[("again", {})])] * tool_calls, "Done.")
    assert team.play({"tools": [{"id": "again"}]})["ending"] == ending
    assert len(mock.requests) == 50


def test_a_case_may_be_repeated_50_times(team, mock):
    team.case(repeats=50)
    assert (team.suite()["status"], len(mock.requests)) == ("passed", 50)
    assert (
        "50"
        in errors(team.post(CASES, json={"name": "x", "content": "Hi", "repeats": 51}))["repeats"]
    )
    assert "50" in errors(team.post("assistants/bot/suite-runs", json={"repeats": 51}))["repeats"]


@pytest.mark.parametrize(("size", "status"), [(2 * MB, "passed"), (2 * MB + 1, "errored")])
def test_a_models_reply_may_have_2_mb(team, mock, size, status):
    reply = {"choices": [{"message": {"content": "word " * 400_000}, "finish_reason": "stop"}]}
    mock.answer(Raw(200, json.dumps(reply).ljust(size), {"Content-Type": "application/json"}))
    run = team.play(evaluations=[{"type": "word_count", "min": 400_000}])
    assert (run["status"], "2 MB" in run["reason"]) == (status, status == "errored")


@pytest.mark.parametrize(("size", "fits"), [(2 * MB, True), (2 * MB + 1, False)])
def test_a_tools_reply_may_have_2_mb(team, mock, size, fits):
    mock.answer(Say(tool_calls=[("read", {})]), "a" * size, "Done.")
    tool = {"id": "read", "url": f"{mock.origin}/read", "effects": "read", "case_runs": "live"}
    _, call, _ = team.play({"tools": [tool]})["turns"][0]["steps"]
    assert call["result"] == "a" * size if fits else "2 MB" in call["error"]


@pytest.mark.parametrize(("delay", "status"), [(0, "passed"), (600, "errored")])
def test_a_run_ends_at_its_time_limit(mock, monkeypatch, delay, status):
    """With the limit shortened, so that the test need not last a quarter of an hour."""
    assert limits.RUN_SECONDS == 15 * 60
    monkeypatch.setattr(limits, "RUN_SECONDS", 1 if delay else 60)
    mock.answer(Say("OK", delay=delay))

    async def play():
        async with LocalEnvironment.at(mock.url) as environment:
            return await run_case(Spec.parse(SPEC), Case(name="case", content="Hi"), environment)

    log = asyncio.run(play())
    assert (log.status, "longer than its limit" in log.reason) == (status, bool(delay))
