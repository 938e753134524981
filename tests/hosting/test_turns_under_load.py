"""Production turns on PostgreSQL behind PgBouncer, beside bulk work and one another."""

import contextlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import SimpleNamespace

import psycopg
import pytest

from tests.support.books import settled_balance
from tests.support.databases import migrated_postgres
from tests.support.processes import (
    PgBouncer,
    Redis,
    Server,
    environment,
    eventually,
    manage,
)
from tests.support.shop import answer, calls, say, serve, tools, try_to_answer, try_to_say
from tests.support.team import Team

pytestmark = [
    pytest.mark.hosted,
    pytest.mark.skipif(not shutil.which("pgbouncer"), reason="PgBouncer is not installed"),
]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with migrated_postgres() as postgres, PgBouncer(postgres) as pooler, Redis() as redis:
        env = environment(
            tmp_path_factory.mktemp("host"),
            DATABASE_URL=pooler.url,
            REDIS_URL=redis.url,
            GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8",
            GREENROOM_LEASE_SECONDS="6",
        )
        with Server(env) as web:
            yield SimpleNamespace(env=env, web=web, database=postgres.url)


@pytest.fixture
def team(host, mock):
    """Has a wallet of 5 USD, from which a turn sets 1 USD aside and a model call takes 0.005."""
    made = manage(host.env, "create_workspace", "Team", "--owner", "owner@example.com")
    with Team(host.web.url, json.loads(made.stdout)["api_key"]) as team:
        team.provider(mock.url, prices={"mock": {"input": 0, "output": 1000}})
        serve(team, parameters={"max_tokens": 8})
        team.ok("PATCH", "assistants/bot", {"run_budget": "1"})
        team.ok("POST", "wallet/credit", {"amount": "5"})
        yield team


def test_turns_go_on_while_their_workspace_is_locked(host, team, mock, shop):
    checks = {"evaluations": [{"type": "contains", "value": "Done"}]}
    spec = {"tools": tools(shop), "approvals": {"refund": "user"}, "parameters": {"max_tokens": 8}}
    serve(team, **spec, **checks)
    mock.answer(calls("refund"), "Done")
    with psycopg.connect(host.database) as bulk_job:
        bulk_job.execute("SELECT 1 FROM workspaces_workspace FOR NO KEY UPDATE")
        paused = say(team)
        assert team.read(f"conversations/{paused['conversation_id']}")["status"] == "waiting"
        answer(team, paused, approve=True)
        last = try_to_say(team, after=paused, headers={"Idempotency-Key": "a"}).json()
        assert team.read(f"runs/{last['run']}", wait=60)["status"] == "passed"
    assert settled_balance(team, "5") == Decimal("4.985")


def test_racing_requests_play_one_turn_and_answer_a_pause_once(team, mock, shop):
    spec = {"tools": tools(shop), "approvals": {"refund": "user"}, "parameters": {"max_tokens": 8}}
    serve(team, **spec)
    mock.answer("Hi", calls("refund"), "Done")
    first = say(team)
    with ThreadPoolExecutor(8) as pool:
        sent = list(pool.map(lambda _: try_to_say(team, after=first), range(8)))
        [paused] = [each.json() for each in sent if each.status_code != 409]
        answered = list(pool.map(lambda _: try_to_answer(team, paused, approve=True), range(8)))
    assert sorted(each.status_code for each in answered) == [200] + [409] * 7
    assert len(shop.requests) == 1


def test_the_wallet_stays_exact_while_turns_tests_and_credits_race(team, mock):
    team.cases(*[{}] * 20)
    suite = team.start_suite()
    with ThreadPoolExecutor(12) as pool:
        turns = [pool.submit(say, team) for _ in range(40)]
        for _ in range(5):
            team.ok("POST", "wallet/credit", {"amount": "0.1"})
        assert [turn.result()["content"] for turn in turns] == ["OK"] * 40
    assert team.ended("suite-runs", suite)["status"] == "passed"
    assert settled_balance(team, "5.5") == Decimal("5.5") - 60 * Decimal("0.005")


def test_an_assistant_that_is_deleted_under_traffic_leaves_no_rows_or_money_held(host, team, mock):
    def call_until_it_is_gone(_):
        while (status := try_to_say(team).status_code) == 200:
            pass
        return status

    assistant = team.read("assistants/bot")["id"]
    with ThreadPoolExecutor(4) as pool:
        ends = pool.map(call_until_it_is_gone, range(4))
        eventually(lambda: len(mock.requests) > 8)
        team.ok("DELETE", "assistants/bot")
        assert set(ends) == {404}
    assert team.read("wallet")["reserved"] == "0.00"
    with psycopg.connect(host.database) as direct:
        for table in ("run", "transcript", "exchange", "conversation"):
            rows = f"SELECT 1 FROM runs_{table} WHERE assistant_id = %s"
            assert direct.execute(rows, [assistant]).fetchall() == []


def test_a_lease_is_renewed_while_every_thread_for_requests_is_stuck(host, team, mock):
    release = threading.Event()
    mock.answer(lambda _: release.wait(90) and "Late")
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(11))
        stack.callback(release.set)
        direct = stack.enter_context(psycopg.connect(host.database, autocommit=True))
        turn = pool.submit(say, team)
        eventually(lambda: mock.requests)
        with psycopg.connect(host.database) as blocker:
            blocker.execute("LOCK TABLE workspaces_apikey")
            for _ in range(10):
                pool.submit(team.get, "assistants")
            until = "SELECT max(lease_until) FROM runs_run"
            for _ in range(4):  # The first lease lasts for three renewals.
                seen = direct.execute(until).fetchone()
                eventually(lambda seen=seen: direct.execute(until).fetchone() != seen)
        release.set()
        assert turn.result()["content"] == "Late"
