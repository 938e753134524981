import contextlib
import json
from zipfile import ZipFile

import pytest
from cryptography.fernet import Fernet
from django.core.files.storage import default_storage

from tests.support import traced
from tests.support.databases import migrated_environment, migrated_postgres
from tests.support.mock import Raw
from tests.support.processes import Postgres, Redis, Server, environment, eventually, manage
from tests.support.team import Team, errors
from workspaces.db.locks import owned_models
from workspaces.models import User

KEY = "sk-marker-0123456789"
OLD, NEW = Fernet.generate_key().decode(), Fernet.generate_key().decode()


def everything(team):
    lists = ("providers", "assistants", "assistants/bot/test-cases", "assistants/bot/versions")
    runs = [team.read(f"runs/{run['id']}") for run in team.all("runs")]
    seen = [runs, team.read("assistants/bot/gate"), *map(team.all, (*lists, "wallet/ledger"))]
    return json.dumps(seen).replace(team.server_url, "")


@pytest.mark.hosted
@pytest.mark.standalone
def test_a_backup_moves_a_running_installation_to_postgresql_under_a_new_key(tmp_path, mock, shop):
    backup = tmp_path / "backup.zip"
    with Server(migrated_environment(tmp_path / "old", GREENROOM_ENCRYPTION_KEYS=OLD)) as old:
        team = Team(old.url, old.printed("API key"))
        team.provider(mock.url, api_key=KEY, prices={"mock": {"input": 1, "output": 2}})
        team.ok("POST", "wallet/credit", {"amount": 5})
        team.assistant(knowledge=[{"title": "Returns", "text": "30 days\0."}])
        upload = team.post("uploads", files={"file": b"A note."}).json()
        case = team.case(content=[{"type": "url", "file_uri": upload["file_uri"]}])
        team.suite()
        team.publish()
        shop.answer(Raw(503, headers={"Retry-After": 600}), Raw(204))
        webhook = team.ok("POST", "webhooks", {"url": f"{shop.origin}/{KEY}"})["id"]
        assert team.ok("POST", f"webhooks/{webhook}/test?wait=30")["status"] == "pending"
        call, root = traced.turn(session="s")
        team.ok("POST", traced.OTLP, traced.as_json([call]))
        [trace] = eventually(lambda: team.all("assistants/bot/traces"))
        before = everything(team)
        assert manage(old.env, "backup", backup).returncode == 0
        assert "already holds data" in manage(old.env, "restore", backup).stderr
    with ZipFile(backup) as archive:
        assert not any(KEY.encode() in archive.read(name) for name in archive.namelist())

    with contextlib.ExitStack() as stack:
        env = environment(
            tmp_path / "new",
            DATABASE_URL=stack.enter_context(Postgres("-F")).url,
            REDIS_URL=stack.enter_context(Redis()).url,
            GREENROOM_ALLOW_OUTBOUND="127.0.0.1",
            GREENROOM_ENCRYPTION_KEYS=NEW,
        )
        restored = manage(env, "restore", backup)
        assert (restored.returncode, "cannot be decrypted" in restored.stderr) == (0, True)
        assert "nothing was changed" in manage(env, "rotate_keys").stderr
        both = env | {"GREENROOM_ENCRYPTION_KEYS": f"{NEW},{OLD}"}
        assert "Encrypted 3 values" in manage(both, "rotate_keys").stdout
        assert manage(env, "backup", tmp_path / "again.zip").returncode == 0

        moved = Team(stack.enter_context(Server(env)).url, team.key)
        assert everything(moved) == before
        moved.ok("POST", traced.OTLP, traced.as_json([root]))
        [late] = eventually(lambda: moved.all("assistants/bot/traces", session="s"))
        assert late["run"] == trace["run"]
        [held] = moved.all(f"webhooks/{webhook}/deliveries", status="failed")
        assert moved.ok("POST", f"deliveries/{held['id']}/resend?wait=30")["status"] == "delivered"
        assert [request.path for request in shop.requests] == [f"/{KEY}"] * 2
        assert moved.run(case)["status"] == "passed"
    assert mock.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_deleting_a_workspace_leaves_nothing_of_it_and_spares_the_others(team, outsider):
    outsider.post("uploads", files={"file": b"A note."})
    upload = team.post("uploads", files={"file": b"A note."}).json()
    team.play()
    assert "confirm" in errors(team.delete("workspace?confirm=Other"))
    team.ok("DELETE", "workspace?confirm=Test")
    assert team.get("workspace").status_code == 401
    assert not any(model.objects.of(team.workspace).exists() for model in owned_models())
    assert not default_storage.exists(str(team.workspace.id))
    assert not User.objects.filter(id=team.owner.id).exists()
    assert outsider.get(upload["file_uri"].replace("upload:", "uploads/")).content == b"A note."


@pytest.mark.standalone
@pytest.mark.parametrize("hosted", [False, pytest.param(True, marks=pytest.mark.hosted)])
def test_a_workspace_past_its_rate_gets_429_with_retry_after(tmp_path, hosted):
    with contextlib.ExitStack() as stack:
        env = migrated_environment(tmp_path, GREENROOM_API_REQUESTS_PER_MINUTE="5")
        if hosted:
            env["DATABASE_URL"] = stack.enter_context(migrated_postgres()).url
            env["REDIS_URL"] = stack.enter_context(Redis()).url
        server = stack.enter_context(Server(env, "--no-worker", "--demo"))
        team = Team(server.url, server.printed("API key"))
        answers = [team.get("workspace") for _ in range(12)]  # A new minute may begin among them.
        assert [answer.status_code for answer in answers[:5]] == [200] * 5
        refused = next(answer for answer in answers if answer.status_code == 429)
        assert 1 <= int(refused.headers["Retry-After"]) <= 60
        made = manage(env, "create_workspace", "Other", "--owner", "other@example.com")
        assert Team(server.url, json.loads(made.stdout)["api_key"]).get("workspace").is_success
