"""Stored conversations are graded again by today's checks, and only what changed is paid for."""

import json
from collections import Counter
from datetime import timedelta

import pytest

from tests.support.mock import Raw
from tests.support.team import SPEC

ROLES = {"judge": {"model": "judge"}, "simulator": {"model": "user"}}
KIND, BRIEF = ({"type": "judge", "rubric": rubric} for rubric in ("Is kind.", "Is brief."))
FAILING = {"type": "judge", "rubric": "Rhymes."}
TALK = {"simulated_scenario": "Ask for help."}


def answer(request):
    passes = "Rhymes" not in request.body["messages"][0]["content"]
    return {
        "mock": "Hello",
        "user": '{"message": "Help me.", "state": "done"}',
        "judge": json.dumps({"reason": "So it is.", "score": int(passes)}),
    }[request.body["model"]]


@pytest.fixture
def calls(team, mock):
    """Gives the number of calls to each model since it was last asked."""
    team.assistant(**ROLES)
    mock.answer(answer)
    seen = 0

    def since():
        nonlocal seen
        new, seen = mock.requests[seen:], len(mock.requests)
        return Counter(request.body["model"] for request in new)

    return since


def edit(team, case, **changes):
    team.ok("PATCH", f"test-cases/{case['id']}", changes)


def runs_of(team, suite):
    return team.all("runs", suite_run=suite["id"])


def estimate(team, **body):
    return team.ok("POST", "assistants/bot/suite-runs/estimate", body)


def test_a_rubric_edit_on_thirty_conversations_takes_thirty_judge_calls_and_no_other(team, calls):
    team.assistant(**ROLES, evaluations=[FAILING])
    team.cases(
        *({"simulated_scenario": f"Ask for {n}.", "evaluations": [BRIEF]} for n in range(30))
    )
    first = team.suite()
    assert (first["status"], calls()) == ("failed", {"user": 30, "mock": 30, "judge": 60})

    team.assistant(**ROLES, evaluations=[KIND])
    assert estimate(team)["regradable"] == team.read("assistants/bot/gate")["regradable"] == 30
    expected = estimate(team, regrade=True)
    second = team.suite(regrade=True)

    assert (second["status"], calls()) == ("passed", {"judge": 30})
    assert (expected["regraded"], expected["regrade_judge_calls"]) == (30, 30)
    assert expected["tokens"] == second["usage"]["input_tokens"] + second["usage"]["output_tokens"]
    runs = runs_of(team, second)
    assert {run["regraded_from"] for run in runs} == {run["id"] for run in runs_of(team, first)}
    assert [each["kept"] for each in runs[0]["evaluations"]] == [True, False]
    assert list(runs[0]["usage"]["by_role"]) == ["judge"]
    assert team.read(f"runs/{runs[0]['id']}")["turns"][0]["reply"] == "Hello"
    assert team.read("assistants/bot/gate")["state"] == "open"
    assert estimate(team)["regradable"] == 0
    assert estimate(team)["tokens"] == 30 * 4 * 15


@pytest.mark.parametrize(
    ("spec", "case", "expected"),
    [
        ({"judge": {"model": "judge", "parameters": {"seed": 1}}}, {}, {"judge": 1}),
        ({}, {"evaluations": [KIND | {"name": "kind"}], "expect": {"ending": "completed"}}, {}),
        ({}, {"name": "renamed", "evaluations": [{"type": "tokens", "max": 15}, KIND]}, {}),
        ({"prompt": "Be terse."}, {}, None),
        ({"simulator": {"model": "user", "parameters": {"seed": 1}}}, {}, None),
        ({}, {"simulated_scenario": "Complain."}, None),
    ],
    ids=["judge", "name and expect", "local check", "prompt", "simulator", "scenario"],
)
def test_only_what_an_edit_touches_is_done_again(team, calls, spec, case, expected):
    stored = team.case(**TALK, evaluations=[KIND])
    team.suite()
    played = calls()
    team.assistant(**ROLES | spec)
    edit(team, stored, **case)
    [run] = runs_of(team, team.suite(regrade=True))
    assert (run["status"], calls()) == ("passed", played if expected is None else expected)
    assert (run["regraded_from"] is None) == (expected is None)


def test_a_judge_that_a_guard_uses_is_part_of_playing(team, calls):
    guards = {"input": [{"name": "rhyme", "when": FAILING}]}
    team.assistant(**ROLES, guards=guards)
    team.case()
    team.suite()
    team.assistant(judge={"model": "judge", "parameters": {"seed": 1}}, guards=guards)
    assert estimate(team, regrade=True)["regraded"] == 0


def test_checks_on_tokens_measure_the_conversation_as_it_was_played(team, calls):
    case = team.case()
    team.suite()
    for _ in range(2):  # The second time, it reads a log that was itself graded again.
        edit(team, case, evaluations=[{"type": "tokens", "max": 14 - _}])
        [run] = runs_of(team, team.suite(regrade=True))
        assert (run["status"], run["evaluations"][0]["actual"]) == ("failed", "15 tokens")


def test_all_repeats_of_the_newest_result_are_taken_and_never_too_few(team, mock, calls):
    case = team.case()
    team.suite(repeats=5)
    mock.answer("Yes", "No", "Yes")
    newest = team.suite(repeats=3)
    edit(team, case, evaluations=[{"type": "equals", "value": "Yes"}])
    again = team.suite(regrade=True)
    runs = runs_of(team, again)
    assert again["status"] == "failed"
    assert {run["regraded_from"] for run in runs} == {run["id"] for run in runs_of(team, newest)}
    assert estimate(team, regrade=True, repeats=4)["regraded"] == 0


def test_a_newest_result_that_broke_off_is_played_and_no_older_one_is_used(team, mock, calls):
    team.case()
    team.suite()
    mock.answer(Raw(status=400, body="No."))
    assert team.suite()["status"] == "errored"
    assert estimate(team, regrade=True)["regraded"] == 0


def test_a_case_never_borrows_the_conversation_of_a_twin(team, calls):
    team.case(name="first")
    team.suite()
    team.case(name="twin", evaluations=[KIND])
    assert estimate(team, regrade=True)["regraded"] == 1


def test_only_a_check_that_errored_is_asked_again(team, mock, calls):
    team.case(evaluations=[KIND, BRIEF])
    mock.answer(lambda sent: "Hm." if "brief" in str(sent.body) else answer(sent))
    assert team.suite()["status"] == "errored"
    mock.answer(answer)
    calls()
    assert (team.suite(regrade=True)["status"], calls()) == ("passed", {"judge": 1})


def test_undoing_an_edit_does_not_give_the_judge_a_second_try(team, calls):
    case = team.case(evaluations=[FAILING])
    team.suite()
    edit(team, case, evaluations=[KIND])
    team.suite(regrade=True)
    edit(team, case, evaluations=[FAILING])
    calls()
    assert (team.suite(regrade=True)["status"], calls()) == ("failed", {})


def test_a_conversation_that_is_graded_twice_is_one_sample(team, mock, calls):
    team.case(evaluations=[{"type": "equals", "value": "Yes"}])
    mock.answer("Yes", "No")
    team.suite(repeats=2)
    for _ in range(2):
        team.suite(regrade=True)
    [flaky] = team.read("assistants/bot/flaky-cases")["results"]
    assert (flaky["passed"], flaky["runs"]) == (1, 2)
    mock.answer("Yes")
    team.suite(repeats=2)
    team.suite(regrade=True)
    team.ok("POST", "assistants/bot/baselines/update")
    [variant] = team.read("assistants/bot/baselines")["cases"]["case"]["variants"]
    assert (variant["runs"], variant["tokens"]["p50"]) == (3, 15)


def test_a_failure_against_the_published_version_is_examined_with_fresh_runs(team, calls):
    case = team.case()
    team.suite()
    team.publish()
    edit(team, case, evaluations=[FAILING])
    suite = team.suite(regrade=True, against="published")
    runs = runs_of(team, suite)
    assert suite["verdict"]["new_failing"] == ["case"]
    assert [run["purpose"] for run in runs if run["regraded_from"]] == ["ordinary"]
    assert suite["verdict"]["extra_runs"] == len(runs) - 1 > 0


def test_comparing_does_not_call_the_same_conversation_a_regression(team, calls):
    team.case()
    team.suite()
    team.assistant(**ROLES, evaluations=[FAILING])
    compared = team.read(f"suite-runs/{team.suite(regrade=True)['id']}/compare")
    assert [case["change"] for case in compared["cases"]] == ["edited"]


def test_a_pass_that_proved_nothing_proves_nothing_when_graded_again(team, calls):
    from runs.models import Result

    case = team.case()
    team.suite()
    Result.objects.of(team.workspace).update(trusted=False)
    edit(team, case, evaluations=[KIND])
    assert team.suite(regrade=True)["status"] == "passed"
    assert team.read("assistants/bot/gate")["unproved"] == ["case"]


def test_a_case_whose_log_has_expired_is_played(team, calls):
    from django.utils import timezone

    from assistants.models import Assistant
    from operations.retention import expire_assistant

    case = team.case(repeats=2)
    team.suite()
    assistant = Assistant.objects.find(team.workspace, slug="bot")
    list(expire_assistant(assistant, timezone.now() + timedelta(days=1)))
    edit(team, case, evaluations=[KIND])
    calls()
    assert (team.suite(regrade=True)["status"], calls()) == ("passed", {"mock": 2, "judge": 2})


def test_the_gate_grades_again_when_asked(team, calls):
    case = team.case()
    team.suite()
    edit(team, case, evaluations=[KIND])
    calls()
    started = team.ok("POST", "assistants/bot/gate/run", {"regrade": True})
    team.ended("suite-runs", {"id": started["suite_run"]})
    assert (team.publish()["number"], calls()) == (1, {"judge": 1})


def test_a_baseline_is_built_from_the_conversations_that_pass_todays_checks(team, calls):
    case = team.case(evaluations=[FAILING], repeats=3)
    team.suite()
    edit(team, case, evaluations=[KIND])
    team.suite(regrade=True)
    team.ok("POST", "assistants/bot/baselines/update")
    [variant] = team.read("assistants/bot/baselines")["cases"]["case"]["variants"]
    assert (variant["runs"], variant["tokens"]["p50"]) == (3, 15)


def test_grading_a_versions_conversations_again_makes_no_drop_look_surer(team, mock, calls):
    team.cases(
        *({"content": str(n), "evaluations": [KIND], "min_pass_rate": 0.5} for n in range(4))
    )
    team.suite()
    team.publish()
    for _ in range(8):
        team.suite(regrade=True)
    team.assistant(**ROLES, prompt="Be terse.")
    asked = Counter()

    def passes_every_other_time(sent):
        if sent.body["model"] != "judge":
            return "Hello"
        asked[sent.said] += 1
        return json.dumps({"reason": "So it is.", "score": asked[sent.said] % 2})

    mock.answer(passes_every_other_time)
    suite = team.suite(against="published", repeats=2)
    assert (suite["status"], suite["warnings"]) == ("passed", [])


def test_the_commands_grade_a_suite_file_again(team, cli, calls):
    cli.suite({"name": "case", "content": "Hi", "evaluations": [FAILING]}, **ROLES)
    cli("test", code=1)
    for command, check in (("test", KIND), ("publish", BRIEF)):
        cli.suite({"name": "case", "content": "Hi", "evaluations": [check]}, **ROLES)
        calls()
        assert "graded again" in cli(command, "--regrade").out
        assert calls() == {"judge": 1}


def test_a_sandbox_is_part_of_playing_but_its_expected_state_and_python_checks_are_not():
    from engine.schema.case import Case
    from engine.schema.spec import Spec
    from runs.regrading.keys import check_keys, play_key
    from runs.results.evidence import Evidence

    def keys(spec=(), **case):
        sandbox = {"sandbox": {"attached": True}, "checks_revision": "1"}
        checks = {"evaluations": [{"type": "python", "function": "polite"}]}
        given = (
            Spec.parse(SPEC | sandbox | checks | dict(spec)),
            Case.parse({"name": "c", "content": "Hi", **case}),
            Evidence("", {}, None),
        )
        return play_key(*given), check_keys(*given)

    (played, checked), state = keys(), {"state": {"paid": True}}
    assert keys(expect=state) == (played, checked)
    assert keys(setup={"paid": False})[0] != played
    assert keys({"sandbox": {"attached": True, "revision": "2"}})[0] != played
    assert keys(replies=["Hi"], expect=state)[0] != keys(replies=["Hi"])[0]
    assert keys({"checks_revision": None}) == (played, [None])
    revised = keys({"checks_revision": "2"})
    assert (revised[0] == played, revised[1] == checked) == (True, False)
