import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.utils import timezone

from runs.models import Lane, SuiteRun
from runs.queue import leases
from schedules import filling, firing, lifecycle
from schedules.models import Schedule
from tests.schedules.conftest import Nights
from tests.support.dashboard import member
from tests.support.processes import eventually
from workers.maintenance import SCHEDULES
from workspaces.db.locks import Busy
from workspaces.models import Member


@contextmanager
def worker_held():
    """A context in which only the test moves schedules on."""
    is_held = threading.Event()
    with patch.object(SCHEDULES._jobs[0], "run", is_held.set):
        assert is_held.wait(60)
        yield


def test_after_downtime_workers_that_race_fire_it_once_on_the_published_version(nights, team):
    nights.publish("a", "b")
    nights.schedule()
    together, plan = threading.Barrier(3), firing._planned

    def planned_together(schedule):
        together.wait(60)
        return plan(schedule)

    def fire(_):
        with suppress(Busy):
            firing.fire_if_due(team.workspace.id, nights.id)
        connection.close()

    with worker_held(), patch.object(firing, "_planned", planned_together):
        nights.make_due(cron="0 3 1 * *")
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(fire, range(3)))
    [fired] = nights.firings()
    suite = team.ended("suite-runs", {"id": fired["suite_run"]})

    assert (suite["status"], suite["schedule"]) == ("passed", nights.id)
    assert nights.calls == {("old", "a"): 1, ("old", "b"): 1}
    shown = team.read(nights.path)
    assert shown["last_firing"]["status"] == "passed"
    assert datetime.fromisoformat(shown["next_at"]) > timezone.now()
    assert team.all("assistants/bot/suite-runs")[0]["id"] == suite["id"]


def test_a_time_that_comes_while_it_runs_waits_for_the_end(nights, team, server):
    nights.publish("a")
    nights.schedule()
    with server.worker_paused(), worker_held():
        first = team.ok("POST", f"{nights.path}/run")
        nights.make_due()
        lifecycle.advance_schedules()
        assert len(nights.firings()) == 1
        assert team.post(f"{nights.path}/run").status_code == 409
        assert "waits for the last firing" in team.read(nights.path)["warnings"][0]
    eventually(lambda: len(nights.firings()) == 2)
    second, ended = nights.firings()[0], team.read(f"suite-runs/{first['id']}")
    assert second["fired_at"] >= ended["finished_at"]


def test_a_firing_that_was_left_half_queued_for_hours_plays_each_case_once(
    nights, team, server, monkeypatch
):
    monkeypatch.setattr(filling, "ROWS_PER_STEP", 4)
    nights.publish("a", "b", "c")
    nights.schedule(tests=[nights.case(name) for name in "def"], include_stored=True)
    suites = SuiteRun.objects.of(team.workspace).filter(schedule_id=nights.id)
    lanes = Lane.objects.of(team.workspace).filter(suite_run_id__in=suites.values("id"))
    with server.worker_paused(), worker_held():
        nights.make_due()
        while not suites.filter(unfinished=3):
            lifecycle.advance_schedules()
        long_ago = timezone.now() - timedelta(hours=3)
        suites.update(created_at=long_ago)
        assert lanes.update(touched_at=long_ago) == 1
        leases.clear_lanes()
        assert suites.get().phase == "filling"
    suite = team.ended("suite-runs", {"id": suites.get().id})
    assert (suite["status"], suite["counts"]["passed"]) == ("passed", 6)
    assert nights.calls == {("old", name): 1 for name in "abcdef"}


@pytest.mark.parametrize("step", ["fill", "confirm"])
def test_a_step_that_breaks_ends_the_firing_as_errored_and_the_next_one_runs(nights, step):
    nights.publish("a")
    nights.schedule()
    with patch.object(lifecycle, step, side_effect=ValueError):
        broken = nights.night()
    assert (broken["status"], "error of its own" in broken["reason"]) == ("errored", True)
    assert nights.night()["status"] == "passed"


def test_a_firing_that_cannot_play_errors_with_the_cause(nights, team):
    def cause():
        suite = nights.night()
        assert suite["status"] == team.read(nights.path)["last_firing"]["status"] == "errored"
        return suite["reason"]

    team.assistant()
    nights.schedule()
    assert "No active case" in cause()
    nights.add("a")
    assert "Nothing is published" in cause()
    team.suite()
    team.publish()
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1, "output": 1}}})
    team.ok("POST", "wallet/credit", {"amount": 1})
    team.ok("POST", "wallet/debit", {"amount": 1})
    assert "wallet" in cause()
    team.ok("POST", "wallet/credit", {"amount": 50})
    team.ok("DELETE", "providers/main")
    assert 'no provider named "main"' in cause()


def test_it_stops_with_an_error_when_its_member_is_demoted_until_another_saves_it(nights, team):
    nights.publish("a")
    nights.schedule()
    editor = member(team, "editor")
    Schedule.objects.of(team.workspace).update(runs_as=editor.email)
    assert nights.night()["status"] == "passed"
    for leave in (lambda rows: rows.update(role="viewer"), lambda rows: rows.delete()):
        leave(Member.objects.of(team.workspace).filter(user=editor))
        assert editor.email in team.read(nights.path)["warnings"][0]
        suite = nights.night()
        assert (suite["status"], "take it over" in suite["reason"]) == ("errored", True)
    assert team.ok("PATCH", nights.path, {})["runs_as"] == team.owner.email
    assert nights.night()["status"] == "passed"
    assert nights.calls == {("old", "a"): 2}


def test_with_against_another_spec_it_gives_that_verdict(nights):
    nights.publish("a")
    nights.script("new", a="-")
    nights.schedule(version="draft", against="published")
    suite = nights.night()
    assert (suite["verdict"]["regressed"], suite["diagnosis"]) == (["a"], None)


def test_a_large_suite_is_queued_in_steps_between_which_others_fire(
    nights, team, outsider, mock, monkeypatch
):
    monkeypatch.setattr(filling, "ROWS_PER_STEP", 2)
    outsider.provider(mock.url)
    for each, count in ((team, 4), (outsider, 1)):
        each.assistant()
        each.cases(*[{}] * count)
    with worker_held():
        nights.schedule(version="draft")
        nights.make_due()
        lifecycle.advance_schedules()
        other = Nights(outsider, mock)
        other.schedule(version="draft")
        other.make_due()
        lifecycle.advance_schedules()
        large, small = (SuiteRun.objects.of(each.workspace).get() for each in (team, outsider))
        assert (large.phase, small.phase != "filling") == ("filling", True)
    outsider.ok("DELETE", other.path)
    assert outsider.ended("suite-runs", {"id": small.id})["status"] == "passed"
    assert team.ended("suite-runs", {"id": large.id})["counts"]["passed"] == 4
