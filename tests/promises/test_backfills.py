"""Migrations that fill new tables and columns give what today's code would have stored."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from tests.support.databases import migrated_environment
from tests.support.mock import Say
from tests.support.processes import Server, manage
from tests.support.team import Team

pytestmark = pytest.mark.standalone

HELLO = {"evaluations": [{"type": "contains", "value": "Hello"}]}
START = "assistants/bot/suite-runs"


def test_old_results_gain_their_warnings_and_old_requests_a_keyed_hash(tmp_path, mock):
    env, key = migrated_environment(tmp_path), {"Idempotency-Key": "a"}
    mock.answer(lambda r: Say("Hello", finish_reason="length" if r.said == "Long" else None))

    def warnings():
        rows = team.all(f"suite-runs/{suite['id']}/results")
        return {row["name"]: row["warnings"] for row in rows}

    with Server(env) as server:
        api_key = server.printed("API key")
        team = Team(server.url, api_key)
        team.provider(mock.url)
        team.assistant()
        team.cases(
            HELLO | {"name": "cut", "content": "Long", "repeats": 2},
            {"name": "empty"},
            HELLO | {"name": "sound"},
        )
        suite = team.ended("suite-runs", team.ok("POST", START, {}, headers=key))
        before = warnings()
    assert {name: len(said) for name, said in before.items()} == {"cut": 1, "empty": 1, "sound": 0}

    manage(env, "migrate", "runs", "0004", check=True)
    manage(env, "migrate", "workspaces", "0003", check=True)
    unkeyed = hashlib.sha256(f"/api/v1/{START}{{}}".encode()).hexdigest()
    [file] = tmp_path.glob("*.sqlite3")
    with closing(sqlite3.connect(file)) as database, database:
        [[stored]] = database.execute("SELECT request FROM workspaces_idempotencykey")
        assert stored != unkeyed
        database.execute("UPDATE workspaces_idempotencykey SET request = ?", [unkeyed])

    with Server(env) as server:
        team = Team(server.url, api_key)
        assert warnings() == before
        assert team.read(f"suite-runs/{suite['id']}")["warned"] == 2
        assert team.ok("POST", START, {}, headers=key)["id"] == suite["id"]
