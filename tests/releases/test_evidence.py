"""No cancel, clock or unproved pass washes a failure out, and history costs the gate nothing."""

import time

import pytest

from tests.support.mock import Raw
from tests.support.processes import eventually

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}


@pytest.fixture
def case(team):
    team.assistant()
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    return team.case(name="greets", **SAYS_OK)


def gate(team):
    return team.read("assistants/bot/gate")


def shown(team, case):
    return team.read(f"test-cases/{case['id']}")


def stored_assistant(team):
    from assistants.models import Assistant

    return Assistant.objects.find(team.workspace, slug="bot")


def cancel_after_two_failures(team, mock, what="suite run"):
    mock.answer("wrong", "wrong", Raw(200, delay=60))
    suite = team.start_suite()
    eventually(lambda: team.all(f"suite-runs/{suite['id']}/results")[0]["failed"] == 2)
    if what == "run":
        team.ok("POST", f"runs/{team.all('runs', suite_run=suite['id'])[0]['id']}/cancel")
    else:
        team.ok("POST", f"suite-runs/{suite['id']}/cancel")
    mock.answer("OK")
    return team.ended("suite-runs", suite)


@pytest.mark.parametrize("what", ["suite run", "run"])
def test_a_case_whose_repeats_had_failed_it_stays_failed_when_cancelled(team, case, mock, what):
    team.ok("PATCH", f"test-cases/{case['id']}", {"repeats": 5})

    counts = cancel_after_two_failures(team, mock, what)["counts"]

    assert (counts["failed"], counts["cancelled"], counts["pending"]) == (1, 0, 0)
    assert (gate(team)["state"], shown(team, case)["last_run_status"]) == ("blocked", "failed")
    team.suite()
    assert (gate(team)["state"], gate(team)["passed_after_failing"]) == ("open", ["greets"])


@pytest.mark.parametrize("min_pass_rate", [1, 0.6])
def test_failures_before_a_cancel_must_be_examined(team, case, mock, min_pass_rate):
    team.ok("PATCH", f"test-cases/{case['id']}", {"repeats": 5, "min_pass_rate": min_pass_rate})
    team.ok("PATCH", "assistants/bot", {"gate_policy": "no_regressions"})
    team.suite()
    team.publish()
    team.assistant(prompt="Changed.")
    cancel_after_two_failures(team, mock)

    team.suite()

    assert "must be run against version 1" in gate(team)["reason"]
    assert gate(team)["passed_after_failing"] == ["greets"]
    assert team.suite(against="published")["verdict"]["flaky"] == ["greets"]
    assert gate(team)["state"] == "open"


def test_a_process_whose_clock_is_behind_still_has_the_last_word(team, case, mock, monkeypatch):
    from runs.suites.starting import start_case
    from testcases.models import TestCase
    from workspaces import ids

    team.run(case)
    team.ok("POST", f"test-cases/{case['id']}/reset")
    mock.answer("wrong")
    with monkeypatch.context() as behind:
        behind.setattr(ids, "_last_tick", 0)
        behind.setattr(time, "time_ns", lambda: int((time.time() - 20) * 1e9))
        run = start_case(TestCase.objects.find(team.workspace, id=case["id"]))

    team.ended("runs", {"id": str(run.id)})

    assert (gate(team)["state"], shown(team, case)["last_run_status"]) == ("blocked", "failed")
    assert team.all("runs")[0]["id"] == str(run.id)


def test_a_pass_on_too_few_repeats_is_shown_as_unproved(team, case, mock):
    team.ok("PATCH", f"test-cases/{case['id']}", {"repeats": 2})
    mock.answer("wrong", "OK")
    team.suite()

    team.suite(repeats=1)

    assert (shown(team, case)["last_run_status"], shown(team, case)["unproved"]) == ("failed", True)
    assert (gate(team)["state"], gate(team)["unproved"]) == ("blocked", ["greets"])
    team.suite()
    assert (shown(team, case)["unproved"], gate(team)["unproved"]) == (False, [])


def test_only_failed_takes_a_case_that_was_edited_since_but_not_one_that_was_reset(team, mock):
    team.assistant()
    names = ("fixed", "reset", "fine")
    fixed, reset, fine = team.cases(*(SAYS_OK | {"name": n, "content": n} for n in names))
    mock.answer(lambda request: "OK" if request.said.startswith("fine") else "wrong")
    team.suite()
    team.ok("POST", f"test-cases/{reset['id']}/reset")
    for edited in (fixed, fixed, fine):
        team.ok("PATCH", f"test-cases/{edited['id']}", {"content": f"fine {time.time_ns()}"})

    suite = team.suite(only_failed=True)

    assert [row["name"] for row in team.all(f"suite-runs/{suite['id']}/results")] == ["fixed"]
    assert team.post("assistants/bot/suite-runs", json={"only_failed": True}).status_code == 400


def test_the_gate_keeps_only_the_results_that_it_needs(team, case, mock):
    from runs.results.current import current_results

    mock.answer("wrong", "wrong", "OK")
    for _ in range(5):
        team.run(case)
    team.ok("PATCH", f"test-cases/{case['id']}", {"name": "renamed"})
    team.run(case)

    bot = stored_assistant(team)
    kept = current_results(bot.workspace_id, bot.id, bot.draft_hash)
    assert sorted(kept.values_list("status", flat=True)) == ["failed", "passed"]
    assert gate(team)["passed_after_failing"] == ["renamed"]
    [flaky] = team.read("assistants/bot/flaky-cases")["results"]
    assert (flaky["name"], flaky["passed"], flaky["runs"]) == ("renamed", 4, 6)


@pytest.mark.parametrize("change", ["case", "failure", "provider"])
def test_publishing_reads_the_gate_unlocked_and_notices_a_change_meanwhile(
    team, case, mock, monkeypatch, change
):
    from releases import publishing
    from workspaces.actors import Actor
    from workspaces.errors import Conflict

    team.suite()
    mock.answer("wrong")
    changes = [
        {
            "case": lambda: team.case(name="added", content="Other"),
            "failure": team.suite,
            "provider": lambda: team.ok("PATCH", "providers/main", {"base_url": mock.origin}),
        }[change]
    ]
    read = publishing.gate_of

    def overtaken(assistant):
        found = read(assistant)
        while changes:
            changes.pop()()  # This would wait for ever if the lock were held.
        return found

    monkeypatch.setattr(publishing, "gate_of", overtaken)
    bot = stored_assistant(team)

    with pytest.raises(Conflict):
        publishing.publish(Actor(bot.workspace, "test", frozenset()), bot, publishing.Publication())
    assert team.all("assistants/bot/versions") == []
