"""The published version's stored runs spare `against` re-runs, and hide no regression."""

import itertools
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from releases.against import deciding, stored_runs
from runs.models import Result
from tests.verdicts.test_against import named, reasons
from tests.verdicts.test_each_check import JUDGE, NO_DISCOUNT, Shop


def store_runs(stage, repeats=10, **scripts):
    stage.script("old", **scripts)
    suite = stage.team.suite(version="published", repeats=repeats)
    stage.calls.clear()
    return Result.objects.of(stage.team.workspace).filter(suite_run=suite["id"])


def test_one_pass_clears_a_wavering_case_and_one_that_never_passes_is_not_run_again(stage, team):
    stage.publish_failing("wavers", "never", "broken", failing=["never"], policy="no_regressions")
    Result.objects.of(team.workspace).filter(case_name="never").update(trusted=False)
    store_runs(stage, wavers="+-", never="-", broken="-|+")
    stage.script("new", wavers="-|+", never="-", broken="-")

    suite = stage.against()

    assert named(suite) == {
        "regressed": ["broken"],
        "flaky": ["wavers"],
        "already_failing": ["never"],
    }
    assert [stage.calls["new", name] for name in ("wavers", "never")] == [2, 1]
    assert {name for prompt, name in stage.calls if prompt == "old"} == {"broken"}
    assert "passed 0 of 6 re-runs; version 2 passed 6 of 6." in reasons(suite)["broken"]
    assert reasons(suite)["never"].startswith(
        "Failed, and was not run again; version 2 passed 0 of 10 stored runs."
    )
    assert {case["name"]: case["stored"] for case in suite["verdict"]["cases"]} == {
        "broken": None,
        "never": {"passed": 0, "runs": 10},
        "wavers": {"passed": 6, "runs": 11},
    }
    assert [each["name"] for each in team.read("assistants/bot/gate")["failures"]] == ["broken"]


def test_a_wavering_judge_that_is_cleared_does_not_hide_a_check_that_broke(team, mock):
    shop = Shop(team, mock)
    shop.publish(JUDGE, NO_DISCOUNT)
    shop.scores = itertools.cycle([0, 1])
    team.suite(version="published", repeats=10)
    assert shop.run_gate()[0]["verdict"]["extra_runs"] == 1
    shop.draft("newer")
    shop.replies["newer"] = "Take 20% off."

    [case] = shop.run_gate()[0]["verdict"]["cases"]

    assert (case["verdict"], case["checks"]) == ("regressed", ["no discount"])


def test_a_model_that_has_gone_bad_stays_undecided_and_teaches_the_history_nothing(stage, team):
    stage.publish("case")
    store_runs(stage, case="+")
    for prompt in ("new", "newer"):
        team.assistant(prompt=prompt)
        stage.script("old", case="-")
        stage.script(prompt, case="-")
        assert named(stage.against()) == {"undecided": ["case"]}
    team.assistant(prompt="newest")
    stage.script("old", case="+")
    stage.script("newest", case="-+|-")

    assert named(stage.against()) == {"regressed": ["case"]}


def test_a_known_regression_is_examined_afresh_whatever_is_stored(stage):
    stage.publish("case")
    stage.script("new", case="-")
    stage.against()
    store_runs(stage, case="-+-+-+-+-+|+")
    stage.script("new", case="-+|-")

    assert named(stage.against()) == {"regressed": ["case"]}


def test_a_new_case_that_never_passes_fails_each_time_but_pays_for_its_tries_once(stage, team):
    stage.publish("steady")
    stage.add("added")
    for prompt in ("old", "new"):
        stage.script(prompt, added="-")
    stage.script("mended", added="---|+")

    suites = [stage.against(), stage.against()]
    team.assistant(prompt="mended")
    mended = stage.against()

    assert [(each["status"], each["verdict"]["extra_runs"]) for each in suites] == [
        ("failed", 16),
        ("failed", 0),
    ]
    assert suites[1]["verdict"]["new_failing"] == ["added"]
    assert (named(mended), mended["verdict"]["extra_runs"]) == ({"flaky": ["added"]}, 3)


def test_results_that_are_no_evidence_spare_nothing(stage, team):
    flaws = {
        "sound": {"trusted": True},
        "untrusted": {"trusted": False},
        "duplicate": {"is_duplicate": True},
        "other rules": {"grading_rules": 1},
        "preview": {"purpose": "preview"},
        "variant": {"purpose": "variant"},
        "stale": {"created_at": timezone.now() - timedelta(days=31)},
    }
    names = [*flaws, "graded twice"]
    stage.publish(*names)
    once, twice = (store_runs(stage, 4, **dict.fromkeys(names, "+-")) for _ in range(2))
    for name, flaw in flaws.items():
        twice.filter(case_name=name).update(**flaw)
    twice.filter(case_name="graded twice").update(played_in=once.get(case_name="graded twice").id)
    stage.script("new", **dict.fromkeys(names, "-|+"))

    cases = stage.against()["verdict"]["cases"]

    assert len(cases) == len(names)
    assert [case["name"] for case in cases if case["stored"]] == ["sound"]


def test_only_the_newest_results_are_read(stage, monkeypatch):
    monkeypatch.setattr(stored_runs, "RESULTS_READ", 2)
    stage.publish("case")
    for script in ("+", "+-", "+-"):
        store_runs(stage, 4, case=script)
    stage.script("new", case="-|+")

    assert stage.against()["verdict"]["cases"][0]["stored"] == {"passed": 4, "runs": 8}


@pytest.mark.standalone
def test_the_verdict_is_built_without_the_workspaces_lock(stage, monkeypatch):
    in_transaction = []

    def build_verdict(suite, build=deciding.build_verdict):
        in_transaction.append(connection.in_atomic_block)
        return build(suite)

    monkeypatch.setattr(deciding, "build_verdict", build_verdict)
    stage.publish("case")
    stage.script("new", case="-|+")

    assert named(stage.against()) == {"flaky": ["case"]}
    assert set(in_transaction) == {False}
