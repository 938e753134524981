"""What a real host puts around Greenroom: a pooler, TLS to Redis, and a disk that fills."""

import json
import resource
import shutil
import subprocess
import sys

import httpx
import psycopg
import pytest

from tests.support.databases import migrated_environment
from tests.support.processes import ROOT, PgBouncer, Postgres, Redis, Server, environment, manage
from tests.support.team import Team


@pytest.mark.hosted
@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="PgBouncer is not installed")
def test_everything_works_behind_pgbouncer_until_the_database_refuses_writes(tmp_path, mock):
    with Postgres("-F") as postgres, PgBouncer(postgres) as pooler, Redis() as redis:
        env = environment(
            tmp_path,
            DATABASE_URL=pooler.url,
            REDIS_URL=redis.url,
            GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8",
        )
        made = manage(env, "create_workspace", "Team", "--owner", "owner@example.com")
        with Server(env) as web, Team(web.url, json.loads(made.stdout)["api_key"]) as team:
            team.provider(mock.url)
            team.assistant()
            team.case(evaluations=[{"type": "contains", "value": "OK"}])
            assert team.suite()["status"] == "passed"
            assert team.read("assistants/bot/gate")["state"] == "open"
            team.publish()
            assert team.suite(against="published")["status"] == "passed"
            for _ in range(8):  # The driver would prepare a statement after five uses.
                assert team.ok("POST", "assistants/bot/run", {"content": "Hi"})["content"] == "OK"
            assert manage(env, "backup", tmp_path / "backup.zip").returncode == 0
            assert httpx.get(f"{web.url}/readyz").status_code == 200

            with psycopg.connect(postgres.url, autocommit=True) as direct:
                direct.execute("ALTER SYSTEM SET default_transaction_read_only = on")
                direct.execute("SELECT pg_reload_conf()")
            assert "does not accept writes" in httpx.get(f"{web.url}/readyz").text


@pytest.mark.hosted
def test_celery_trusts_a_redis_certificate_only_from_a_known_authority(tmp_path):
    pem = tmp_path / "redis.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=redis"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    ping = "from workers.celery import app; app.connection().channel()"

    def connect(url):
        env = environment(tmp_path, DATABASE_URL="postgres://unused@127.0.0.1/none", REDIS_URL=url)
        command = [sys.executable, "-c", ping]
        return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)

    with Redis(pem) as redis:
        assert "certificate verify failed" in connect(redis.url).stderr
        assert connect(f"{redis.url}?ssl_ca_certs={pem}").returncode == 0


def test_readyz_fails_while_the_disk_takes_no_more(tmp_path):
    with Server(migrated_environment(tmp_path), "--no-worker") as web:
        assert httpx.get(f"{web.url}/readyz").status_code == 200
        # A cap on the size of its files stands in for a full disk, and needs no privileges.
        limits = resource.prlimit(web.process.pid, resource.RLIMIT_FSIZE, (100_000, -1))
        refused = httpx.get(f"{web.url}/readyz")
        assert (refused.status_code, "data folder" in refused.text) == (503, True)
        resource.prlimit(web.process.pid, resource.RLIMIT_FSIZE, limits)
        assert httpx.get(f"{web.url}/readyz").status_code == 200
