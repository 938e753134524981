"""No container is started here: the compose file's own commands and settings run natively."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from tests.support.processes import (
    ROOT,
    Postgres,
    Process,
    Redis,
    environment,
    eventually,
    free_port,
    manage,
)
from tests.support.team import Team

pytestmark = [pytest.mark.hosted, pytest.mark.standalone]

SECRETS = {
    "POSTGRES_PASSWORD": "only-for-this-test",
    "GREENROOM_SECRET_KEY": os.urandom(32).hex(),
    "GREENROOM_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
}


def compose_config(tmp_path, **variables):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)  # Away from a developer's own .env.
    command = ["docker-compose", "config", "--format", "json"]
    env = environment(tmp_path, **variables)
    return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(tmp_path, missing):
    refused = compose_config(tmp_path, **{k: v for k, v in SECRETS.items() if k != missing})
    assert refused.returncode != 0
    assert missing in refused.stderr


def test_the_compose_files_commands_make_a_working_installation(tmp_path, mock):
    port = free_port()
    config = compose_config(tmp_path, GREENROOM_PORT=str(port), **SECRETS)
    services = json.loads(config.stdout)["services"]
    health_check = json.loads(re.search(r"    CMD (\[.*\])", (ROOT / "Dockerfile").read_text())[1])

    with contextlib.ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres("-F")), stack.enter_context(Redis())

        def natively(service):
            settings = json.dumps(services[service]["environment"])
            settings = settings.replace(
                "@postgres:5432/greenroom", f"@127.0.0.1:{postgres.port}/postgres"
            ).replace("//redis:6379", f"//127.0.0.1:{redis.port}")
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            added = {"PATH": path, "GREENROOM_ALLOW_OUTBOUND": f"127.0.0.1:{mock.port}"}
            return {"cwd": ROOT, "env": environment(tmp_path, **json.loads(settings), **added)}

        subprocess.run(services["migrate"]["command"], check=True, **natively("migrate"))
        for name in ("web", "worker"):
            stack.enter_context(Process(services[name]["command"], **natively(name)))
        probe = natively("web") | {"capture_output": True}
        eventually(lambda: subprocess.run(health_check, **probe).returncode == 0)

        env = natively("web")["env"]
        made = manage(env, "create_workspace", "Acme", "--owner", "owner@example.com")
        team = Team(f"http://127.0.0.1:{port}", json.loads(made.stdout)["api_key"])
        team.provider(mock.url, api_key="sk-sealed-by-web")
        upload = team.post("uploads", files={"file": b"Shared words."}).json()
        run = team.play(content=[{"type": "url", "file_uri": upload["file_uri"]}])
        assert run["status"] == "passed"
        assert "Shared words." in str(mock.requests[0].body)
        assert not (tmp_path / "secret-key").exists()

        public = env | {"GREENROOM_PUBLIC_URL": "https://greenroom.example"}
        checked = manage(public, "check", "--deploy", "--fail-level", "WARNING")
        assert checked.returncode == 0, checked.stderr
