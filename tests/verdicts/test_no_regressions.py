import threading

import pytest

from tests.support.mock import Mock
from tests.support.team import SPEC

POLICY = "no_regressions"


def gate(team):
    return team.read("assistants/bot/gate")


def run_gate(team):
    started = team.ok("POST", "assistants/bot/gate/run")
    if started["suite_run"]:
        team.ended("suite-runs", {"id": started["suite_run"]})
    return gate(team)


def blocks(answer):
    return {failure["name"]: failure["status"] for failure in answer["failures"]}


def test_flaky_and_already_failing_cases_are_published(stage, team):
    stage.publish_failing("steady", "unlucky", "decayed", failing=["decayed"], policy=POLICY)
    stage.script("new", unlucky="-|+", decayed="-")
    stage.script("old", decayed="-")
    assert gate(team)["state"] == "not_run"

    opened = run_gate(team)

    assert (opened["state"], opened["failing"]) == ("open", [])
    assert "1 case flaky, 1 case already failing" in opened["reason"]
    assert team.ok("POST", "assistants/bot/gate/run")["suite_run"] is None
    assert team.publish()["number"] == 3

    team.assistant(prompt="newer")
    stage.script("newer", decayed="-")
    assert run_gate(team)["state"] == "open"


def test_the_gate_shuts_on_what_is_wrong_or_unknown_and_retries_only_the_unknown(stage, team):
    stage.publish("broken", "down", "unreachable", policy=POLICY)
    stage.add("added")
    stage.script("new", broken="-", down="!", unreachable="-|+", added="-")
    stage.script("old", unreachable="!", added="-")

    assert blocks(run_gate(team)) == {
        "broken": "regressed",
        "added": "new_failing",
        "unreachable": "undecided",
        "down": "errored",
    }
    assert team.post("assistants/bot/publish").status_code == 409

    stage.script("new", down="+")
    stage.script("old", unreachable="+")
    stage.calls.clear()
    assert run_gate(team)["failing"] == ["broken", "added"]
    assert {name for _, name in stage.calls} == {"down", "unreachable"}


def test_asking_again_by_any_route_does_not_wash_a_regression_out(stage, team):
    case = stage.publish("broken", policy=POLICY)["broken"]
    stage.script("new", broken="-")
    assert run_gate(team)["state"] == "blocked"
    stage.script("new", broken="+")
    path = f"test-cases/{case['id']}"

    for ask_again in (
        lambda: run_gate(team),
        lambda: team.run(case),
        team.suite,
        lambda: team.suite(repeats=5),
        lambda: stage.against(spec=SPEC | {"prompt": "new"}, tests=[stage.case("broken")]),
        lambda: team.ok("POST", f"{path}/reset"),
        lambda: team.ok("PATCH", path, {"name": "renamed"}),
        lambda: (team.assistant(prompt="other"), team.assistant(prompt="new")),
        lambda: (team.ok("DELETE", path), stage.add("broken"), team.suite()),
    ):
        ask_again()
        assert list(blocks(gate(team)).values()) == ["regressed"]
    assert "regressed in an earlier suite run" in stage.against()["warnings"][0]
    assert team.post("assistants/bot/publish").status_code == 409

    team.assistant(prompt="mended")
    assert run_gate(team)["state"] == "open"


def test_a_lucky_pass_does_not_spare_a_failure_from_being_examined(stage, team):
    stage.publish("fallen", policy=POLICY)
    stage.script("new", fallen="-++|-")
    assert [team.suite()["status"] for _ in range(2)] == ["failed", "passed"]
    assert gate(team)["state"] == "not_run"

    assert blocks(run_gate(team)) == {"fallen": "regressed"}


@pytest.mark.parametrize("cancelled", ["suite run", "run"])
def test_cancelling_keeps_the_evidence_gathered_so_far(stage, team, mock, cancelled):
    stage.publish("broken", policy=POLICY)
    stage.script("new", broken="-")
    second_round, go_on = threading.Event(), threading.Event()

    def held(request):
        if stage.calls.total() < 5:
            return stage.answer(request)
        second_round.set()
        go_on.wait(30)
        return "wrong"

    mock.answer(held)
    suite = team.start_suite(against="published")
    assert second_round.wait(30)
    assert gate(team)["state"] == "running"
    if cancelled == "run":
        for run in team.all("runs", suite_run=suite["id"]):
            team.ok("POST", f"runs/{run['id']}/cancel")
    else:
        team.ok("POST", f"suite-runs/{suite['id']}/cancel")
    assert team.ended("suite-runs", suite)["status"] in ("cancelled", "errored")
    go_on.set()
    assert gate(team)["state"] in ("not_run", "blocked")

    # From scratch, two failures on each side would end it as already failing.
    mock.answer(stage.answer)
    stage.script("old", broken="--|+")
    assert blocks(run_gate(team)) == {"broken": "regressed"}


def test_a_worse_server_does_not_make_its_own_failures_look_old(stage, team):
    stage.publish("broken", "unlucky", policy=POLICY)
    stage.script("new", broken="-", unlucky="-|+")
    stage.script("old", broken="-")
    with Mock() as other:
        other.answer(stage.answer)
        team.ok("PATCH", "providers/main", {"base_url": other.url})

        shut = run_gate(team)
        assert blocks(shut) == {"broken": "undecided"}
        assert "has moved to another server" in shut["failures"][0]["reason"]

        stage.script("new", broken="+")
        assert run_gate(team)["state"] == "open"


def test_before_the_first_version_every_case_must_pass(stage, team):
    team.assistant(prompt="new")
    team.ok("PATCH", "assistants/bot", {"gate_policy": POLICY})
    stage.add("unlucky")
    stage.script("new", unlucky="-|+")

    assert blocks(run_gate(team)) == {"unlucky": "failed"}
