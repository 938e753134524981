import contextlib
import json
import signal
import socket
import sqlite3
import threading
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.databases import migrated_environment
from tests.support.processes import Server, Worker, environment, eventually, manage
from tests.support.team import Team
from workspaces.actors import SCOPES

pytestmark = pytest.mark.standalone


@pytest.fixture
def server(server_process):
    return server_process


def children_of(server):
    return eventually(psutil.Process(server.process.pid).children)


def all_ended(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def test_the_first_start_gives_a_key_that_runs_the_demo_and_a_signal_stops_everything(tmp_path):
    with Server(environment(tmp_path), "--demo") as server:
        assert server.url in server.output
        assert "scripted stand-in" in server.output
        assert len(server.printed("Password")) >= 16
        team = Team(server.url, server.printed("API key"))
        cases = team.all("assistants/support/test-cases")
        assert {case["test_type"] for case in cases} == {"runner", "streaming", "conversation"}
        counts = team.suite("support")["counts"]
        assert (counts["failed"], counts["passed"]) == (1, len(cases) - 1)
        assert all(run["stand_in"] or run["offline"] for run in team.all("runs"))

        worker = children_of(server)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(30) == 0
        assert all_ended(worker)

        server.start()
        assert server.output.count("API key") == 1
        assert len(team.all("assistants/support/test-cases")) == len(cases)


def test_the_demo_takes_the_operators_model_and_a_missing_worker_is_reported(tmp_path, mock):
    env = migrated_environment(tmp_path, OPENAI_BASE_URL=mock.url, OPENAI_API_KEY="sk-operator-key")
    with Server(env, "--demo", "--no-worker") as server:
        team = Team(server.url, server.printed("API key"))
        assert team.read("providers/demo")["stand_in"] is False
        suite = team.start_suite("support", tests=[{"name": "a", "content": "Hi"}])
        assert "No worker is running" in suite["warnings"][0]
        assert "No worker" in team.read(f"runs/{team.all('runs')[0]['id']}")["warnings"][0]
        with Worker(environment(tmp_path)):
            assert team.ended("suite-runs", suite)["warnings"] == []
    assert mock.requests[0].headers["Authorization"] == "Bearer sk-operator-key"


@pytest.mark.parametrize("worker_too", [False, True])
def test_a_suite_run_survives_kill_9_with_one_result_for_each_case(tmp_path, mock, worker_too):
    restarted = threading.Event()
    mock.answer(*["OK"] * 10, lambda _: restarted.wait(60) and "OK")
    with Server(migrated_environment(tmp_path, GREENROOM_LEASE_SECONDS="2")) as server:
        team = Team(server.url, server.printed("API key"))
        team.provider(mock.url)
        team.assistant()
        team.cases(*[{}] * 60)
        suite = team.start_suite()
        eventually(lambda: len(mock.requests) >= 30)
        worker = children_of(server)
        server.kill() if worker_too else server.process.kill()
        eventually(lambda: all_ended(worker))
        restarted.set()

        server.start()
        assert team.ended("suite-runs", suite)["counts"]["passed"] == 60
        assert sorted(run["name"] for run in team.all("runs")) == sorted(
            f"case {number}" for number in range(60)
        )
        assert len(team.all("assistants/bot/test-cases", last_run_status="passed")) == 60


def test_a_worker_outlives_a_wake_up_that_is_not_yet_written(server, team):
    unwritten = Path(server.env["GREENROOM_DATA_DIR"], "broker", "0_unwritten.celery.msg")
    team.play()
    worker = children_of(server)
    unwritten.touch()
    eventually(lambda: not unwritten.exists())
    assert team.play()["status"] == "passed"
    assert children_of(server) == worker
    assert "Unrecoverable" not in server.output


def test_the_list_of_routes_opens_with_or_without_a_key(server, team):
    assert "swagger" in httpx.get(f"{server.url}/api/v1/docs").text
    assert "swagger" in team.get("docs").text


def test_create_workspace_prints_one_line_with_a_key_for_everything(server):
    made = manage(server.env, "create_workspace", "Acme", "--owner", "Owner@Example.com")
    line = json.loads(made.stdout)
    team = Team(server.url, line["api_key"])
    assert team.read("workspace")["id"] == line["workspace"]
    assert team.all("members")[0]["email"] == "owner@example.com"
    assert set(team.all("api-keys")[0]["scopes"]) == set(SCOPES)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"DATABASE_URL": "postgres://127.0.0.1/x"}, "REDIS_URL is not set"),
        ({"GREENROOM_LEASE_SECONDS": "soon"}, "GREENROOM_LEASE_SECONDS must be"),
        ({"GREENROOM_ALLOW_OUTBOUND": "not a network"}, "GREENROOM_ALLOW_OUTBOUND"),
        ({"GREENROOM_SIGNUP": "ture"}, "GREENROOM_SIGNUP must be"),
        ({"GREENROOM_PUBLIC_URL": "greenroom.example"}, "GREENROOM_PUBLIC_URL must"),
        ({"GREENROOM_ENCRYPTION_KEYS": "short"}, "GREENROOM_ENCRYPTION_KEYS must"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_its_name(tmp_path, setting, message):
    refused = manage(environment(tmp_path, **setting), "serve")
    assert refused.returncode == 1
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_port_in_use_stops_the_start_before_any_secret_is_shown(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = manage(environment(tmp_path), "serve", "--port", str(taken.getsockname()[1]))
    assert "Try --port" in refused.stderr
    assert refused.stdout == ""


def test_a_server_behind_a_proxy_keeps_loopback_and_the_operators_key_from_tenants(tmp_path, mock):
    env = migrated_environment(tmp_path, GREENROOM_PROXIES="1", OPENAI_API_KEY="sk-operator-key")
    assert manage(env, "migrate").returncode == 0
    made = manage(env, "create_workspace", "Tenant", "--owner", "tenant@example.com")
    with Server(env, "--demo") as server:
        team = Team(server.url, json.loads(made.stdout)["api_key"])
        assert "The demo was not loaded" in server.output
        assert team.all("providers") == []
        team.post("providers", json={"name": "main", "base_url": mock.url})
        assert team.play()["status"] == "errored"
    assert mock.requests == []


def test_a_failed_request_is_logged_by_its_route_and_not_its_path(tmp_path):
    with Server(migrated_environment(tmp_path), "--no-worker") as server:
        with contextlib.closing(sqlite3.connect(tmp_path / "greenroom.sqlite3")) as database:
            database.execute("DROP TABLE workspaces_invitation")
        assert httpx.get(f"{server.url}/invitations/a-secret-token").status_code == 500
        assert "A request to /invitations/<" in server.output
        assert "a-secret-token" not in server.output
