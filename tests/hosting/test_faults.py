"""Real processes are killed, frozen and restarted under a suite run.

`GREENROOM_TEST_FAULT_CASES=2000` gives the long form.
"""

import os
import signal
import threading
import time
from decimal import Decimal

import httpx
import psutil
import pytest

from tests.support.books import settled_balance
from tests.support.databases import migrated_environment
from tests.support.processes import Server, eventually
from tests.support.team import Team

pytestmark = pytest.mark.standalone

CASES = int(os.environ.get("GREENROOM_TEST_FAULT_CASES", "240"))
PRICES = {"mock": {"input": 0, "output": 1000}}  # 0.005 USD for each of the mock's answers.
SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}


class Tap:
    """Lets the mock answer only so many calls, so that each fault meets runs in flight."""

    def __init__(self, mock):
        self._permits = threading.Semaphore(0)
        mock.answer(lambda request: self._permits.acquire(timeout=120) and request.said)

    def open(self, calls):
        self._permits.release(calls)

    def is_dry(self):
        return self._permits._value == 0


def counts(team, suite):
    """Empty while the web process or its database is away."""
    try:
        return team.get(f"suite-runs/{suite['id']}").json().get("counts", {})
    except httpx.TransportError:
        return {}


def metric(cluster, name):
    headers = {"Authorization": "Bearer metrics-token"}
    lines = httpx.get(f"{cluster.web.url}/metrics", headers=headers).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"greenroom_{name}"))


@pytest.mark.hosted
def test_every_case_gets_one_result_through_five_kinds_of_fault(cluster, mock):
    team, tap = cluster.new_team(mock, prices=PRICES), Tap(mock)
    team.ok("POST", "wallet/credit", {"amount": 100})
    failing = {f"case {number}" for number in range(0, CASES, 7)}
    team.cases(*(SAYS_OK | {"content": "OK" if n % 7 else "wrong"} for n in range(CASES)))
    suite = team.start_suite()
    first, second = cluster.workers

    def kill_a_worker():
        first.kill()
        first.start()

    def freeze_a_worker_until_it_loses_its_runs():
        lost = eventually(lambda: metric(cluster, "leases_lost"))
        both_are_full()  # The killed worker's runs may have left this one without any.
        second.process.send_signal(signal.SIGSTOP)
        eventually(lambda: metric(cluster, "leases_lost") > lost)
        tap.open(10)  # So that it wakes up to answers for runs that are no longer its own.
        second.process.send_signal(signal.SIGCONT)

    def restart_redis_empty():
        cluster.redis.kill()
        make_progress()
        cluster.redis.start()

    def restart_postgres():
        cluster.postgres.stop(signal.SIGQUIT)
        tap.open(10)  # These end while there is nowhere to store them.
        assert httpx.get(f"{cluster.web.url}/readyz").status_code == 503
        cluster.postgres.start()

    def restart_the_web_process():
        cluster.web.kill()
        cluster.web.start()

    def both_are_full():
        eventually(tap.is_dry)
        time.sleep(0.5)  # For the last answers to be stored, and their slots to be filled again.
        eventually(lambda: metric(cluster, "runs_in_flight") == 20)

    def make_progress():
        before = eventually(lambda: counts(team, suite))["pending"]
        tap.open(max(25, CASES // 10))
        eventually(lambda: counts(team, suite).get("pending", before) < before)

    for fault in (
        kill_a_worker,
        freeze_a_worker_until_it_loses_its_runs,
        restart_redis_empty,
        restart_postgres,
        restart_the_web_process,
    ):
        make_progress()
        both_are_full()
        fault()
    tap.open(10 * CASES)

    assert team.ended("suite-runs", suite)["counts"] == {
        "total": CASES,
        "pending": 0,
        "passed": CASES - len(failing),
        "failed": len(failing),
        "errored": 0,
        "cancelled": 0,
    }
    runs = team.all("runs")
    assert sorted(run["name"] for run in runs) == sorted(f"case {n}" for n in range(CASES))
    assert {run["name"] for run in runs if run["status"] != "passed"} == failing
    cases = team.all("assistants/bot/test-cases")
    assert {case["name"] for case in cases if case["last_run_status"] != "passed"} == failing
    assert {case["last_run_status"] for case in cases} == {"passed", "failed"}
    assert settled_balance(team, 100) == 100 - CASES * Decimal("0.005")
    assert metric(cluster, "runs_in_flight") == metric(cluster, "runs_queued") == 0


@pytest.mark.hosted
def test_a_small_wallet_never_goes_below_zero_through_a_cancel_and_a_killed_worker(cluster, mock):
    team, tap = cluster.new_team(mock, prices=PRICES), Tap(mock)
    team.ok("PATCH", "assistants/bot", {"run_budget": "0.01"})
    team.ok("POST", "wallet/credit", {"amount": "0.60"})  # Enough for 119 of them.
    team.cases(*[{}] * 200)

    def wallet_is_sound():
        wallet = team.read("wallet")
        assert 0 <= Decimal(wallet["reserved"]) <= Decimal(wallet["balance"])
        return True

    cancelled = team.start_suite()
    tap.open(20)
    eventually(lambda: wallet_is_sound() and counts(team, cancelled)["passed"] == 20)
    team.ok("POST", f"suite-runs/{cancelled['id']}/cancel")
    settled_balance(team, "0.60")

    suite = team.start_suite()
    eventually(lambda: metric(cluster, "runs_in_flight") == 20)
    cluster.workers[0].kill()
    cluster.workers[0].start()
    tap.open(1000)
    eventually(lambda: wallet_is_sound() and counts(team, suite)["pending"] == 0)
    assert 0 <= settled_balance(team, "0.60") < Decimal("0.01")
    stopped = team.all("runs", suite_run=suite["id"], status="errored")
    assert {run["ending"] for run in stopped} == {"budget"}
    assert len(stopped) + counts(team, suite)["passed"] == 200


def test_a_run_that_kills_its_worker_each_time_ends_as_errored_and_spares_the_rest(tmp_path, mock):
    with Server(migrated_environment(tmp_path, GREENROOM_LEASE_SECONDS="1")) as server:
        deaths = []

        def answer(request):
            if request.said == "poison":
                [worker] = psutil.Process(server.process.pid).children()
                worker.kill()
                deaths.append(worker.pid)
            eventually(lambda: len(deaths) >= 2)  # The others are on board for two of the deaths.
            return "OK"

        mock.answer(answer)
        team = Team(server.url, server.printed("API key"))
        team.provider(mock.url)
        team.assistant()
        team.cases(*[{}] * 4, {"name": "poison", "content": "poison"}, *[{}] * 4)
        suite = team.start_suite()
        eventually(lambda: counts(team, suite)["pending"] == 0, seconds=180)
        [errored] = team.all("runs", status="errored")
        assert (errored["name"], len(deaths), counts(team, suite)["passed"]) == ("poison", 4, 8)
        assert "A worker died 4 times" in errored["reason"]
