import threading

import pytest

from tests.support.mock import Raw, Say
from tests.support.processes import eventually


@pytest.fixture
def case(team):
    team.assistant()
    return team.case(evaluations=[{"type": "contains", "value": "OK"}])


def status(team, case):
    return team.read(f"test-cases/{case['id']}")["last_run_status"]


def test_it_goes_from_idle_through_running_to_the_verdict(team, case, mock):
    assert (case["last_run_status"], case["last_run"], case["stale"]) == ("idle", None, False)
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "OK", "wrong", Raw(500))
    run = team.ok("POST", f"test-cases/{case['id']}/run")
    assert status(team, case) == "running"
    release.set()
    team.ended("runs", run)
    shown = team.read(f"test-cases/{case['id']}")
    assert (shown["last_run_status"], shown["last_run"]) == ("passed", run["id"])
    for verdict in ("failed", "errored"):
        assert team.run(case)["status"] == verdict
        assert status(team, case) == "failed"


def test_the_newest_run_decides_even_if_an_older_one_ends_later(team, case, mock):
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "wrong", "OK")
    older = team.ok("POST", f"test-cases/{case['id']}/run")
    eventually(lambda: mock.requests)
    newer = team.run(case)
    release.set()
    assert team.ended("runs", older)["status"] == "failed"
    shown = team.read(f"test-cases/{case['id']}")
    assert (shown["last_run_status"], shown["last_run"]) == ("passed", newer["id"])


def test_a_cancelled_run_does_not_count(team, case, mock):
    passed = team.run(case)
    mock.answer(Say("wrong", delay=60))
    run = team.ok("POST", f"test-cases/{case['id']}/run")
    assert team.ok("POST", f"runs/{run['id']}/cancel")["status"] == "cancelled"
    shown = team.read(f"test-cases/{case['id']}")
    assert (shown["last_run_status"], shown["last_run"]) == ("passed", passed["id"])


def test_an_edit_or_reset_makes_it_idle_but_a_rename_does_not(team, case):
    team.run(case)
    path = f"test-cases/{case['id']}"
    assert team.ok("PATCH", path, {"name": "new", "tags": ["a"]})["last_run_status"] == "passed"
    assert team.ok("PATCH", path, {"content": "Other"})["last_run_status"] == "idle"
    team.run(case)
    assert team.ok("POST", f"{path}/reset")["last_run_status"] == "idle"
    assert len(team.all("runs", test_case=case["id"])) == 2


def test_a_run_of_the_old_wording_does_not_speak_for_an_edited_case(team, case, mock):
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "OK")
    run = team.ok("POST", f"test-cases/{case['id']}/run")
    team.ok("PATCH", f"test-cases/{case['id']}", {"content": "Other"})
    release.set()
    assert team.ended("runs", run)["status"] == "passed"
    assert status(team, case) == "idle"


def test_stale_says_that_the_draft_was_edited_since(team, case):
    team.run(case)
    team.assistant(prompt="Changed.")
    shown = team.read(f"test-cases/{case['id']}")
    assert (shown["last_run_status"], shown["stale"]) == ("passed", True)
    team.assistant()
    assert team.read(f"test-cases/{case['id']}")["stale"] is False


def test_a_run_on_an_old_version_leaves_it_alone(team, case, mock):
    team.run(case)
    team.publish()
    team.assistant(prompt="Changed.")
    team.run(case)
    mock.answer("wrong")
    suite = team.suite(version=1)
    assert (suite["status"], suite["version"]["number"]) == ("failed", 1)
    assert mock.requests[-1].body["messages"][0]["content"] == "You are helpful."
    assert status(team, case) == "passed"
