"""Figures and labels say what happened, also after partial, cancelled and older runs."""

import threading
from importlib import import_module

import pytest
from django.apps import apps

from assistants.models import Version
from tests.support.dashboard import words_of
from tests.support.mock import Say
from tests.support.processes import eventually
from tests.verdicts.stage import Stage

TAB = "/assistants/bot/tests"


@pytest.fixture
def stage(team, mock):
    return Stage(team, mock)


def test_compare_passes_over_a_partial_run_and_marks_it(stage, team, visit, cli):
    team.assistant(prompt="old")
    cases = stage.add("one", "two", "three")
    whole = team.suite()
    partial = team.suite(test_cases=[cases["one"]["id"]])
    team.assistant(prompt="new")
    stage.add("four")
    stage.script("new", two="-")
    after = team.suite()

    found = team.read(f"suite-runs/{after['id']}/compare")
    assert (found["before"]["id"], found["before"]["partial"]) == (whole["id"], False)
    assert (found["counts"]["regressed"], found["counts"]["added"]) == (1, 1)
    owner = visit(team)
    chosen = owner.text(f"/suite-runs/{after['id']}/compare", **{"with": partial["id"]})
    assert "Not in the run before 3" in chosen and "Added" not in chosen
    assert chosen.count("Partial") == owner.text("/assistants/bot/suite-runs").count("Partial") == 1
    assert "3 not in the run before" in cli("compare", partial["id"], after["id"]).out


def test_a_partial_run_stays_partial_when_cases_are_archived(stage, team, visit):
    team.assistant()
    cases = stage.add("one", "two")
    team.suite(test_cases=[cases["one"]["id"]])
    owner = visit(team)
    owner.post(f"{TAB}/change", data={"action": "archive", "case": cases["two"]["id"]})
    assert team.suite()["counts"]["total"] == 1
    assert owner.text("/assistants/bot/suite-runs").count("Partial") == 1


def test_pass_k_says_when_it_leaves_errored_cases_out(team, visit):
    team.assistant()
    team.cases({}, {"expect": {"tool:missing": "called"}})
    page = visit(team).text(f"/suite-runs/{team.suite(repeats=2)['id']}")
    assert "pass^2 100% over 1 of 2 cases" in page


def test_the_pass_rate_is_the_drafts_whatever_ran_last(stage, team, visit):
    stage.publish("one", "two")
    owner = visit(team)
    assert "Pass rate Unknown No result on this draft" in owner.text(TAB)
    stage.script("new", two="-")
    team.suite()
    for body in ({"version": 1}, {"only_failed": True}):
        team.suite(**body)
        for path in (TAB, "/assistants/bot/suite-runs"):
            assert "Pass rate 50% 1 of 2 on this draft" in owner.text(path)
    assert len(owner.html(TAB).xpath("//div[@class='bars']/a")) == 2


def test_other_runs_of_a_case_name_their_version(stage, team, visit):
    case = stage.publish("one")["one"]
    team.suite(version=1)
    rows = visit(team).html(f"/runs/{team.run(case)['id']}/diff").xpath("//tbody/tr/td[3]")
    assert [words_of(row).rpartition(" ")[0] for row in rows] == ["Version 1", "Draft"]


def test_a_cancelled_suite_run_claims_only_what_is_known(team, mock, visit):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1000, "output": 0}}})
    team.assistant()
    team.cases({"content": "quick"}, {"content": "slow"})
    released = threading.Event()
    mock.answer(lambda request: (request.said == "quick" or released.wait(60)) and Say("OK"))
    path = f"suite-runs/{team.start_suite(repeats=2)['id']}"
    try:
        eventually(lambda: team.read(path)["counts"]["passed"] == 1 and len(mock.requests) == 4)
        team.ok("POST", f"{path}/cancel")
        eventually(lambda: team.read(path)["usage"]["cost"] is None)
    finally:
        released.set()
    suite, page = team.read(path), visit(team).html(f"/{path}")
    assert suite["pass_k"] == [] and float(suite["known_usage"]["cost"]) == 0.02
    assert "Cost at least $0.02" in words_of(page) and "pass^" not in words_of(page)
    [row] = page.xpath("//tr[@data-status='cancelled']")
    assert " ms" not in words_of(row)


def test_all_runs_titles_each_turn_with_its_own_message(team, visit):
    team.assistant()
    team.publish()
    first = team.ok("POST", "assistants/bot/run", {"content": "First"})
    later = {"content": "Second", "conversation_id": first["conversation_id"]}
    team.ok("POST", "assistants/bot/run", later)
    assert visit(team).html("/runs").xpath("//td[@class='what']/a/text()") == ["Second", "First"]


def test_the_assistants_list_counts_errors_apart(stage, team, visit):
    team.assistant(prompt="new")
    stage.add("good", "bad", "down", "out")
    stage.script("new", bad="-", down="!", out="!")
    team.suite()
    assert "1 failed 2 errored 1 passed" in visit(team).text("/assistants")


def test_a_version_says_why_a_failure_was_tolerated(stage, team, visit):
    stage.publish_failing("unlucky", "known", failing=["known"], policy="no_regressions")
    stage.script("new", unlucky="-|+", known="-")
    stage.script("old", known="-")
    stage.against()
    team.publish()
    rows = visit(team).html("/assistants/bot/versions/3").xpath("//ul[@class='verdicts']/li")
    assert sorted(words_of(row).partition(", ")[0] for row in rows) == [
        "Failed before known Tolerated",
        "Flaky unlucky Tolerated",
    ]


def test_a_version_shows_the_change_that_was_reviewed_also_after_an_upgrade(team, visit):
    for prompt in ("Alpha", "Beta", "Gamma", "Delta"):
        team.assistant(prompt=prompt)
        team.publish()
        if prompt == "Beta":
            team.ok("POST", "assistants/bot/versions/1/restore")
    text = visit(team).text("/assistants/bot/versions/3")
    assert "The change from version 1" in text and "Alpha" in text and "Beta" not in text

    versions = Version.objects.of(team.workspace).order_by("number")
    versions.update(replaced=None)
    import_module("assistants.migrations.0002_version_replaced").note_replaced_versions(apps, None)
    assert list(versions.values_list("replaced", flat=True)) == [None, 1, 1, 3]
