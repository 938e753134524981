"""Caps and fair turns, across two workers of ten slots each."""

import json
import threading
import time

import httpx
import pytest

from tests.support.mock import Mock, Raw, Say
from tests.support.processes import eventually

pytestmark = [pytest.mark.hosted, pytest.mark.standalone]


@pytest.mark.parametrize("capped", ["providers/main", "workspace"])
def test_a_cap_on_concurrency_holds_across_workers(cluster, mock, capped):
    team = cluster.new_team(mock)
    team.ok("PATCH", capped, {"max_concurrency": 13})
    all_at_once, slots, overflows = threading.Barrier(13), threading.Semaphore(13), []

    def answer(request):
        if not slots.acquire(blocking=False):
            overflows.append(request)
        all_at_once.wait(30)
        time.sleep(0.6)  # Long enough for each worker to look for more.
        slots.release()
        return "OK"

    mock.answer(answer)
    team.cases(*[{}] * 26)
    assert (team.suite()["counts"]["passed"], overflows) == (26, [])


@pytest.mark.parametrize("capped", ["providers/main", "workspace"])
def test_a_cap_on_requests_per_minute_holds_across_workers(cluster, mock, capped):
    team, arrivals = cluster.new_team(mock), []
    team.ok("PATCH", capped, {"requests_per_minute": 600})
    mock.answer(lambda _: arrivals.append(time.monotonic()) or "OK")
    team.cases(*[{}] * 20)
    start = time.monotonic()
    assert team.suite()["counts"]["passed"] == 20
    # Only a lower bound, which a slow machine cannot break: call n has to wait for n slots.
    assert all(arrival - start >= place * 0.1 for place, arrival in enumerate(arrivals))


def test_a_429_holds_back_that_provider_alone(cluster, mock):
    team = cluster.new_team(mock, max_concurrency=1)
    mock.answer(Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "50"}))
    team.cases({}, {})
    limited = team.start_suite()
    eventually(lambda: mock.requests)
    with Mock() as other:
        team.provider(other.url, name="other")
        team.assistant("second", provider="other")
        team.case("second")
        assert team.suite("second")["status"] == "passed"
    assert len(mock.requests) == 1
    team.ok("POST", f"suite-runs/{limited['id']}/cancel")


def test_runs_that_wait_for_a_rate_limit_leave_the_slots_to_other_workspaces(cluster, mock):
    limited, all_slots = cluster.new_team(mock, max_concurrency=1000), threading.Barrier(20)

    def refuse(_):
        all_slots.wait(30)
        return Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "290"})

    mock.answer(refuse)
    limited.cases(*[{}] * 60)
    waiting = limited.start_suite()
    eventually(lambda: len(mock.requests) == 20)
    with Mock() as free:
        other = cluster.new_team(free)
        other.case()
        assert other.suite()["status"] == "passed"
    assert len(mock.requests) == 20
    limited.ok("POST", f"suite-runs/{waiting['id']}/cancel")


def test_a_small_suite_is_not_kept_behind_another_workspaces_large_one(cluster, mock):
    large, small = cluster.new_team(mock, max_concurrency=1000), cluster.new_team(mock)
    mock.answer(Say("OK", delay=0.2))
    large.cases(*[{"repeats": 50}] * 60)
    small.cases(*[{}] * 10)
    ahead = large.start_suite()
    eventually(lambda: len(mock.requests) >= 20)
    assert small.suite()["status"] == "passed"
    assert large.ok("POST", f"suite-runs/{ahead['id']}/cancel")["counts"]["cancelled"] > 30


def test_metrics_need_their_token_and_report_the_queue_runs_and_provider_errors(cluster, mock):
    url = f"{cluster.web.url}/metrics"
    team = cluster.new_team(mock, max_retries=0, max_concurrency=1)
    assert httpx.get(url, headers=team.headers).status_code == 401

    def read():
        text = httpx.get(url, headers={"Authorization": "Bearer metrics-token"}).text
        rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
        return {name.removeprefix("greenroom_"): float(value) for name, value in rows}

    mock.answer(Raw(503), Say("OK", delay=60))
    team.cases({}, {}, {})
    suite = team.start_suite()
    eventually(lambda: 'provider_errors_total{status="503"}' in read())
    eventually(lambda: 'runs_total{status="errored"}' in read())
    values = read()
    assert (values["runs_queued"], values["workers"]) == (1, 2)
    assert values["queue_age_seconds"] > 0
    team.ok("POST", f"suite-runs/{suite['id']}/cancel")


def test_logs_are_json_lines_that_name_the_route_and_workspace_but_no_secret(cluster, mock):
    team = cluster.new_team(mock, api_key="sk-marker-for-logs")
    team.play()
    workspace = team.read("workspace")["id"]
    output = cluster.web.output + "".join(worker.output for worker in cluster.workers)
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    ours = [line for line in lines if line.get("workspace") == workspace]
    assert {"route": "/api/v1/providers", "status": 201}.items() <= ours[0].items()
    assert any(line["message"] == "A suite run ended." for line in ours)
    assert team.key not in output
    assert "sk-marker-for-logs" not in output
