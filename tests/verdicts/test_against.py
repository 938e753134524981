import json
import random
import threading

import pytest

from tests.support.databases import migrated_environment
from tests.support.mock import Say
from tests.support.processes import Server
from tests.support.team import SPEC, Team, errors
from tests.verdicts.stage import Stage

LISTS = ("regressed", "flaky", "already_failing", "undecided", "new_failing")


def named(suite):
    return {name: suite["verdict"][name] for name in LISTS if suite["verdict"][name]}


def reasons(suite):
    return {case["name"]: case["reason"] for case in suite["verdict"]["cases"]}


def test_each_failure_is_told_apart_and_only_failures_run_again(stage, team):
    stage.publish_failing(
        "steady", "broken", "unlucky", "decayed", "unreachable", failing=["decayed"]
    )
    stage.script("new", broken="-", unlucky="-|+", decayed="-", unreachable="-")
    stage.script("old", decayed="-", unreachable="!")

    suite = stage.against()

    assert named(suite) == {
        "regressed": ["broken"],
        "flaky": ["unlucky"],
        "already_failing": ["decayed"],
        "undecided": ["unreachable"],
    }
    assert suite["status"] == "failed"
    assert reasons(suite)["broken"].startswith(
        "Failed, then passed 0 of 6 re-runs; version 2 passed 6 of 6."
    )
    assert "It broke." in reasons(suite)["unreachable"]
    assert (stage.calls["new", "steady"], stage.calls["old", "steady"]) == (1, 0)
    assert suite["verdict"]["extra_runs"] == stage.calls.total() - 5
    assert (suite["counts"]["total"], suite["counts"]["failed"]) == (5, 4)
    rows = team.all(f"suite-runs/{suite['id']}/results")
    assert [row["verdict"] for row in rows[:3]] == [None, "regressed", "flaky"]
    statuses = {c["name"]: c["last_run_status"] for c in team.all("assistants/bot/test-cases")}
    assert statuses["unlucky"] == "failed"
    assert team.read("assistants/bot/gate")["counts"]["failed"] == 4


def test_flaky_and_already_failing_cases_do_not_fail_the_suite_run(stage):
    stage.publish_failing("unlucky", "decayed", failing=["decayed"])
    stage.script("new", unlucky="-|+", decayed="-")
    stage.script("old", decayed="-")

    suite = stage.against()

    assert suite["status"] == "passed"
    assert suite["reason"] == "Against version 2: 1 flaky, 1 already failing."


def test_an_error_is_no_evidence_and_no_pass(stage):
    stage.publish("down", "shaky")
    stage.script("new", down="!", shaky="-!!|+")

    suite = stage.against()

    assert (suite["status"], named(suite)) == ("errored", {"flaky": ["shaky"]})
    shaky = suite["verdict"]["cases"][0]["candidate"]
    assert (shaky["passed"], shaky["runs"], shaky["errored"]) == (2, 2, 2)
    assert stage.calls["new", "down"] == 1


def test_a_new_or_edited_case_must_pass_at_least_once(stage, team):
    cases = stage.publish("edited", "renamed")
    team.ok("PATCH", f"test-cases/{cases['edited']['id']}", {"variables": {"A": "b"}})
    team.ok("PATCH", f"test-cases/{cases['renamed']['id']}", {"name": "other", "tags": ["x"]})
    stage.add("added", "slow")
    stage.script("old", edited="-", renamed="-", added="-", slow="-")
    stage.script("new", edited="-", renamed="-", added="-", slow="------|+")

    suite = stage.against()

    assert suite["status"] == "failed"
    assert named(suite) == {
        "already_failing": ["edited", "added"],
        "undecided": ["other"],
        "new_failing": ["edited", "added"],
        "flaky": ["slow"],
    }


def test_a_case_for_a_tool_that_the_version_lacks_is_tried_on_the_candidate_alone(stage, team):
    stage.publish("steady")
    team.assistant(prompt="new", tools=[{"id": "refund"}])
    stage.add("unlucky", "hopeless", stubs={"refund": {}})
    stage.script("new", unlucky="-|+", hopeless="-")

    suite = stage.against()

    assert (suite["verdict"]["flaky"], suite["verdict"]["new_failing"]) == (
        ["unlucky"],
        ["hopeless"],
    )
    assert not [key for key in stage.calls if key[0] == "old"]


def test_an_inline_spec_and_tests_are_held_against_the_version(stage, team):
    stage.publish_failing("broken", "decayed", failing=["decayed"])
    stage.script("inline", broken="-", decayed="-")
    stage.script("old", decayed="-")
    before = team.all("assistants/bot/test-cases")

    tests = [stage.case("broken"), stage.case("decayed")]
    suite = stage.against(spec=SPEC | {"prompt": "inline"}, tests=tests)

    assert named(suite) == {"regressed": ["broken"], "already_failing": ["decayed"]}
    assert team.all("assistants/bot/test-cases") == before


def test_both_sides_have_the_candidates_judge_and_simulator(team, mock):
    def answer(request):
        model = request.body["model"]
        if model.endswith("judge"):
            return json.dumps({"reason": "So.", "score": int(model == "old-judge")})
        return json.dumps({"message": "Hi", "state": "done"}) if model.endswith("user") else "OK"

    mock.answer(answer)
    team.assistant(judge={"model": "old-judge"}, simulator={"model": "old-user"})
    team.case(simulated_scenario="Greet.", evaluations=[{"type": "judge", "rubric": "Polite."}])
    team.suite()
    team.publish()
    team.assistant(model="next", judge={"model": "new-judge"}, simulator={"model": "new-user"})
    mock.requests.clear()

    suite = team.suite(against="published")

    assert {r.body["model"] for r in mock.requests} == {"mock", "next", "new-judge", "new-user"}
    assert named(suite) == {"undecided": ["case"]}
    assert "the candidate's judge" in suite["warnings"][0]


def test_an_agent_that_took_over_the_versions_url_is_not_compared_with_itself(team, mock):
    mock.answer("right")
    team.assistant(agent={"url": mock.url, "revision": "a"})
    team.case(evaluations=[{"type": "equals", "value": "right"}])
    team.suite()
    team.publish()
    mock.answer("wrong")
    team.assistant(agent={"url": mock.url, "revision": "b"})

    suite = team.suite(against="published")

    assert (suite["status"], named(suite)) == ("errored", {"undecided": ["case"]})


def test_with_nothing_published_against_changes_nothing(stage, team):
    team.assistant(prompt="new")
    stage.add("unlucky")
    stage.script("new", unlucky="-|+")

    suite = stage.against()

    assert (suite["status"], suite["verdict"], stage.calls.total()) == ("failed", None, 1)
    for wrong in ("draft", 7, "latest"):
        assert "against" in errors(team.post("assistants/bot/suite-runs", json={"against": wrong}))


def test_extra_runs_stop_when_the_money_does(stage, team, mock):
    stage.publish("broken")
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": "1000", "output": "0"}}})
    team.ok("PATCH", "assistants/bot", {"run_budget": "0.5"})
    team.ok("POST", "wallet/credit", {"amount": "0.6"})
    mock.answer(Say("wrong", usage=(200, 1)))
    mock.requests.clear()

    suite = stage.against()

    assert (suite["status"], named(suite)) == ("errored", {"undecided": ["broken"]})
    assert len(mock.requests) == 1
    assert team.read("wallet")["balance"] == "0.40"


def test_a_slight_drop_across_many_cases_is_a_warning(stage):
    names = [f"c{number}" for number in range(20)]
    stage.publish(*names)
    assert stage.against()["warnings"] == []
    stage.script("new", **dict.fromkeys(names[:7], "-|+"))

    suite = stage.against()

    assert suite["status"] == "passed"
    assert "fell from 100.0% on version 1 to 65.0%" in suite["warnings"][0]


def test_asking_again_examines_a_known_regression_even_after_a_lucky_pass(stage):
    stage.publish("fallen")
    stage.script("new", fallen="-")
    assert stage.against()["status"] == "failed"
    stage.script("new", fallen="+|-")

    again = stage.against()

    assert (again["counts"]["passed"], again["status"]) == (1, "failed")
    assert named(again) == {"regressed": ["fallen"]}


def test_the_sweep_takes_up_a_suite_run_that_a_dead_worker_left_between_rounds(stage, team):
    from runs.models import SuiteRun

    stage.publish("broken")
    stage.script("new", broken="-")
    first_pass = team.suite()
    SuiteRun.objects.of(team.workspace).filter(id=first_pass["id"]).update(
        status="running", phase="deciding", finished_at=None, against_version=1
    )

    assert named(team.ended("suite-runs", first_pass)) == {"regressed": ["broken"]}


@pytest.mark.standalone
def test_extra_runs_survive_kill_9_and_each_counts_once(tmp_path, mock):
    second_round, restarted = threading.Event(), threading.Event()

    def held(request):
        if stage.calls.total() >= 5 and not restarted.is_set():
            second_round.set()
            restarted.wait(60)
        return stage.answer(request)

    with (
        Server(migrated_environment(tmp_path, GREENROOM_LEASE_SECONDS="2")) as server,
        Team(server.url, server.printed("API key")) as team,
    ):
        team.provider(mock.url)
        stage = Stage(team, mock)
        stage.publish("broken")
        stage.script("new", broken="-")
        mock.answer(held)
        started = team.start_suite(against="published")
        assert second_round.wait(60)
        server.kill()
        restarted.set()
        server.start()

        verdict = team.ended("suite-runs", started)["verdict"]

    assert (verdict["regressed"], verdict["extra_runs"]) == (["broken"], 8)
    assert "passed 0 of 4 re-runs; version 1 passed 4 of 4" in verdict["cases"][0]["reason"]


def test_a_random_model_blocks_only_the_change_that_broke_a_case(team, mock):
    rates = [0.995] * 170 + [0.9] * 20 + [0.6] * 10
    changed = {"broken": 0.0, "fallen": 0.1}
    dice, lock = {}, threading.Lock()

    def answer(request):
        prompt, case = request.body["messages"][0]["content"], int(request.said)
        rate = changed.get(prompt, rates[0]) if case == 0 else rates[case]
        with lock:  # A stream for each case and side, so the order of calls changes nothing.
            roll = dice.setdefault((prompt, case), random.Random(f"{prompt} {case}")).random()
        return "right" if roll < rate else "wrong"

    team.assistant(prompt="old")
    right = [{"type": "equals", "value": "right"}]
    team.cases(*({"content": str(case), "evaluations": right} for case in range(200)))
    mock.answer("right")
    team.suite()
    team.publish()
    mock.answer(answer)

    suites = {}
    for prompt in ("same 1", "same 2", "same 3", *changed):
        team.assistant(prompt=prompt)
        suites[prompt] = team.suite(against="published")

    same = [suite for prompt, suite in suites.items() if prompt not in changed]
    assert [suite["status"] for suite in same] == ["passed"] * 3
    assert all(suite["counts"]["failed"] for suite in same)
    assert sum(suite["verdict"]["extra_runs"] for suite in same) <= 0.3 * 3 * 200
    assert [suites[prompt]["verdict"]["regressed"] for prompt in changed] == [["case 0"]] * 2
