import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.mock import Raw, Say
from tests.support.processes import eventually
from tests.support.team import errors

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}
SAYS_NO = {"evaluations": [{"type": "contains", "value": "no such words"}]}


@pytest.fixture(autouse=True)
def bot(team):
    return team.assistant()


def names(team, suite):
    return [result["name"] for result in team.all(f"suite-runs/{suite['id']}/results")]


def test_a_suite_run_counts_its_cases_and_says_why_each_failed(team):
    team.cases(SAYS_OK, SAYS_NO, {})
    suite = team.suite()
    assert suite["status"] == "failed"
    assert suite["counts"] == {
        "total": 3, "pending": 0, "passed": 2, "failed": 1, "errored": 0, "cancelled": 0,
    }  # fmt: skip
    assert suite["usage"] == {"input_tokens": 30, "output_tokens": 15, "cost": None}
    passed, failed, empty = team.all(f"suite-runs/{suite['id']}/results")
    assert "no such words" in failed["reason"]
    assert (passed["checks_nothing"], empty["checks_nothing"]) == (False, True)


def test_a_run_logs_its_prompt_and_a_list_leaves_the_turns_out(team):
    run = team.run(team.case(content="Hi there"))
    [call] = run["turns"][0]["steps"]
    assert [message["content"] for message in call["messages"]] == ["You are helpful.", "Hi there"]
    assert (run["output"], run["purpose"], len(run["evidence_key"])) == ("OK", "ordinary", 64)
    [listed] = team.all("runs", assistant="bot", status="passed", source="test")
    assert listed["output"] == "OK"
    assert "turns" not in listed


def test_cases_are_selected_by_id_tag_or_failure_and_archived_ones_are_left_out(team):
    first, _, archived = team.cases(SAYS_OK, SAYS_NO | {"tags": ["Slow"]}, {"tags": ["Slow"]})
    team.ok("POST", f"test-cases/{archived['id']}/archive")
    assert names(team, team.suite()) == ["case 0", "case 1"]
    assert names(team, team.suite(test_cases=[first["id"]])) == ["case 0"]
    assert names(team, team.suite(tags=["Slow", "other"])) == ["case 1"]
    assert names(team, team.suite(only_failed=True)) == ["case 1"]


@pytest.mark.parametrize("body", [{"tags": ["slow"]}, {"test_cases": []}, {"tests": []}])
def test_selecting_no_case_is_refused_rather_than_passed(team, body):
    team.case(tags=["Slow"])
    assert (
        "No active case" in errors(team.post("assistants/bot/suite-runs", json=body))["test_cases"]
    )
    assert team.all("assistants/bot/suite-runs") == []


def test_an_inline_run_leaves_the_stored_draft_and_cases_untouched(team, bot, mock):
    stored, _ = team.cases({"name": "stored"}, {"name": "both"})
    spec = bot["draft"] | {"prompt": "Inline."}
    suite = team.suite(spec=spec, tests=[{"name": "both", "content": "Hi"}], include_stored=True)
    assert sorted(names(team, suite)) == ["both", "stored"]
    assert {request.body["messages"][0]["content"] for request in mock.requests} == {"Inline."}
    assert team.read("assistants/bot")["draft_hash"] == bot["draft_hash"]
    assert team.read(f"test-cases/{stored['id']}")["last_run_status"] == "idle"


def test_an_inline_spec_cannot_bring_a_live_tool_of_its_own(team, bot, mock):
    tool = {"id": "look", "url": f"{mock.origin}/look", "effects": "read", "case_runs": "live"}
    body = {"spec": bot["draft"] | {"tools": [tool]}, "tests": [{"name": "a", "content": "Hi"}]}
    assert "spec.tools.0.case_runs" in errors(team.post("assistants/bot/suite-runs", json=body))
    team.assistant(tools=[tool])
    assert team.suite(**body)["status"] == "passed"


def test_one_idempotency_key_gives_one_suite_run_and_one_bill(team, mock):
    team.case()

    def start(body):
        return team.post("assistants/bot/suite-runs", json=body, headers={"Idempotency-Key": "k"})

    assert start({"tags": ["none"]}).status_code == 400
    with ThreadPoolExecutor(4) as pool:
        started = [response.json() for response in pool.map(start, [{}] * 4)]
    assert len({suite["id"] for suite in started}) == 1
    team.ended("suite-runs", started[0])
    assert len(mock.requests) == 1
    assert start({"repeats": 2}).status_code == 409


def test_a_cancel_stops_queued_and_running_runs_and_restores_the_last_status(team, mock):
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    first, second = team.cases({}, {})
    team.run(first)
    mock.answer(Say("late", delay=60))
    suite = team.start_suite()
    eventually(lambda: len(mock.requests) == 2)
    cancelled = team.ok("POST", f"suite-runs/{suite['id']}/cancel")
    assert (cancelled["status"], cancelled["counts"]["cancelled"]) == ("cancelled", 2)
    assert [c["last_run_status"] for c in team.all("assistants/bot/test-cases")] == [
        "passed",
        "idle",
    ]
    mock.answer("OK")
    assert team.run(second)["status"] == "passed"  # The provider's only slot is free again.
    assert {run["status"] for run in team.all("runs", suite_run=suite["id"])} == {"cancelled"}
    assert len(mock.requests) == 3


def test_a_suite_run_with_a_cancelled_case_does_not_pass(team, mock):
    mock.answer(lambda request: Say("OK", delay=60 if request.said == "slow" else 0))
    slow, _ = team.cases({"content": "slow", "repeats": 2}, {})
    suite = team.start_suite()
    team.ok("POST", f"runs/{team.all('runs', test_case=slow['id'])[0]['id']}/cancel")
    ended = team.ended("suite-runs", suite)
    assert (ended["status"], ended["counts"]["passed"]) == ("cancelled", 1)
    assert [run["status"] for run in team.all("runs", test_case=slow["id"])] == ["cancelled"] * 2


def test_a_provider_never_has_more_calls_in_flight_than_its_cap(team, mock):
    team.ok("PATCH", "providers/main", {"max_concurrency": 3})
    three_at_once, slots, overflows = threading.Barrier(3), threading.Semaphore(3), []

    def answer(request):
        if not slots.acquire(blocking=False):
            overflows.append(request)
        three_at_once.wait(30)
        slots.release()
        return "OK"

    mock.answer(answer)
    team.cases(*[{}] * 12)
    assert team.suite()["counts"]["passed"] == 12
    assert overflows == []


def test_a_wrong_key_stops_the_other_runs_with_the_same_reason(team, mock):
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    mock.answer(Raw(401, {"error": {"message": "Invalid API Key"}}))
    team.cases(*[{}] * 5)
    suite = team.suite()
    assert (suite["status"], suite["counts"]["errored"], len(mock.requests)) == ("errored", 5, 1)
    assert {run["reason"] for run in team.all("runs")} == {suite["reason"]}


def test_waiting_gives_the_progress_so_far_when_time_runs_out(team, mock):
    mock.answer(Say("late", delay=60))
    team.case()
    suite = team.read(f"suite-runs/{team.start_suite()['id']}", wait=0.1)
    assert (suite["status"], suite["counts"]["pending"]) == ("running", 1)
    assert "wait" in errors(team.get(f"suite-runs/{suite['id']}?wait=61"))


def test_a_run_is_not_played_on_a_provider_that_moved_while_it_was_queued(team, mock):
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "OK")
    team.cases({}, {})
    suite = team.start_suite()
    eventually(lambda: mock.requests)
    team.ok("PATCH", "providers/main", {"base_url": f"{mock.origin}/other"})
    release.set()
    assert team.ended("suite-runs", suite)["counts"]["errored"] == 1
    assert len(mock.requests) == 1


def test_an_estimate_comes_from_earlier_runs(team):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1000, "output": 2000}}})
    first, _ = team.cases({}, {})
    assert team.ok("POST", "assistants/bot/suite-runs/estimate")["cost"] is None
    team.run(first)
    assert team.ok("POST", "assistants/bot/suite-runs/estimate", {"repeats": 3}) == {
        "cases": 2, "runs": 6, "cases_with_history": 1, "tokens": 90, "cost": "0.12",
        "regradable": 0, "regraded": 0, "regrade_judge_calls": 0,
    }  # fmt: skip


def test_a_test_key_cannot_aim_a_secret_at_a_url_of_its_own(team, mock):
    team.ok("POST", "secrets", {"name": "SHOP", "origin": mock.origin, "value": "the-token"})
    headers = {"Authorization": {"secret": "SHOP"}}
    stored, other = ({"url": f"{mock.origin}/{path}", "headers": headers} for path in ("a", "b"))
    team.assistant()
    team.case(evaluations=[{"type": "http", **stored}])
    tester = team.with_scopes("test")

    def start(caller, check):
        case = {"name": "inline", "content": "Hi", "evaluations": [{"type": "http", **check}]}
        return caller.post("assistants/bot/suite-runs", json={"tests": [case]})

    assert "Push this one first" in errors(start(tester, other))["tests.0.evaluations.0.headers"]
    as_agent = tester.post("assistants/bot/suite-runs", json={"spec": {"agent": other}})
    assert "spec.agent.headers" in errors(as_agent)
    assert mock.requests == []
    assert start(tester, stored).is_success
    assert start(team, other).is_success
