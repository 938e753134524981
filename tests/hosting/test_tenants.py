"""One workspace never stalls another. The tests assert order and progress, and never time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from tests.support.processes import eventually

pytestmark = [pytest.mark.hosted, pytest.mark.standalone]


@contextmanager
def lock_held(cluster, team):
    """Holds the workspace's lock as a job would, and gives a count of those who wait for it."""
    workspace = team.read("workspace")["id"]
    with psycopg.connect(cluster.postgres.url) as database:
        database.execute(
            "SELECT 1 FROM workspaces_workspace WHERE id = %s FOR NO KEY UPDATE", [workspace]
        )
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        yield lambda: database.execute(waiting).fetchone()[0]


def test_requests_that_wait_for_one_workspaces_lock_hold_up_no_other_workspace(cluster, mock):
    stuck, other = cluster.new_team(mock), cluster.new_team(mock)
    stuck.publish()
    other.publish()
    with ThreadPoolExecutor(30) as pool:
        with lock_held(cluster, stuck) as waiting:
            edits = [pool.submit(stuck.case, name=f"case {n}") for n in range(30)]
            eventually(lambda: waiting() >= 4)
            assert other.ok("GET", f"{cluster.web.url}/healthz") == {"status": "ok"}
            assert other.ok("GET", f"{cluster.web.url}/readyz")["status"] == "ok"
            assert other.run(other.case())["status"] == "passed"
            other.ok("POST", "assistants/bot/run", {"content": "Hello"})
            stuck.ok("POST", "assistants/bot/run", {"content": "Hello"})
            assert not any(edit.done() for edit in edits)
        assert len({edit.result()["id"] for edit in edits}) == 30


def test_a_result_that_waits_for_its_workspace_keeps_its_lease(cluster, mock):
    team, release = cluster.new_team(mock), threading.Event()
    mock.answer(lambda _: release.wait(60) and "OK")
    run = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually(lambda: mock.requests)
    with psycopg.connect(cluster.postgres.url, autocommit=True) as database:

        def read(column):
            return database.execute(
                f"SELECT {column} FROM runs_run WHERE id = %s", [run["id"]]
            ).fetchone()[0]

        with lock_held(cluster, team):
            release.set()
            first = read("lease_until")
            eventually(lambda: (read("lease_until") - first).total_seconds() > 4)
        assert (team.ended("runs", run)["status"], read("losses")) == ("passed", 0)
    assert len(mock.requests) == 1
