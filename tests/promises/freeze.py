"""`bin/freeze NAME` stores what this code makes under `releases/NAME`, for later code to open."""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

import django

from tests.support.cli import Cli
from tests.support.furnish import furnish
from tests.support.mock import Mock
from tests.support.processes import Server, environment, manage
from tests.support.team import Team
from workspaces.access.tokens import digest

RELEASES = Path(__file__).parent / "releases"
# These open only the stored examples.
API_KEY, ENCRYPTION_KEY = "gr_example", "A" * 43 + "="


def answers_of(team, things):
    """What the API says of everything that does not change as time passes."""
    paths = ["workspace", "members", "providers", "secrets", "audit-log", "wallet", "wallet/ledger"]
    for slug in ("bot", "support"):
        parts = ("", "/versions", "/test-cases", "/gate", "/baselines", "/records", "/suite-runs")
        paths += [f"assistants/{slug}{part}" for part in parts]
    paths += [f"runs/{things['run']}", f"conversations/{things['conversation']}"]
    paths += [f"suite-runs/{things['suite_run']}/results", "assistants/bot/versions/1"]
    paths += [f"runs/{case['last_run']}" for case in team.all("assistants/support/test-cases")]
    paths += [f"assistants/bot/{part}" for part in ("traces", "schedules", "judge-agreement")]
    paths += ["webhooks", f"experiments/{things['experiment']}"]
    paths += [f"runs/{run['id']}" for run in team.all("runs", source="trace")]
    return {path: json.loads(team.get(path).text.replace(team.server_url, "")) for path in paths}


def freeze(folder, scratch):
    from runs.results.evidence import GRADING_RULES
    from tests.promises.surface import surface

    data = scratch / "data"
    env = environment(data, GREENROOM_ENCRYPTION_KEYS=ENCRYPTION_KEY)
    with Server(env, "--demo") as server, Mock() as mock:
        team = Team(server.url, server.printed("API key"))
        team.provider(mock.url)
        things = furnish(team, mock)
        team.suite("support", repeats=3)
        cli = Cli(team, folder)
        cli("pull", "--assistant", "support")
        cli("baseline", "update")
        stored = {
            "openapi.json": team.read("schema"),
            "surface.json": surface(),
            "answers.json": answers_of(team, things),
            "grading_rules.json": GRADING_RULES,
        }
    suite_file = folder / "greenroom.yaml"
    suite_file.write_text(suite_file.read_text().replace(server.url, "http://127.0.0.1:8000"))
    database = sqlite3.connect(data / "greenroom.sqlite3", isolation_level=None)
    change = "UPDATE workspaces_apikey SET digest = ? WHERE digest = ?"
    database.execute(change, [digest(API_KEY), digest(team.key)])
    database.execute("VACUUM")
    database.close()
    manage(env, "backup", data / "backup.zip", check=True)

    with ZipFile(folder / "stored.zip", "w", ZIP_LZMA) as archive:
        for name, value in stored.items():
            archive.writestr(name, json.dumps(value))
        for path in (data / "greenroom.sqlite3", data / "backup.zip", *data.glob("uploads/*/*")):
            archive.write(path, path.relative_to(data))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(GREENROOM_DATA_DIR=temporary, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        made = Path(temporary, "release")
        made.mkdir()
        freeze(made, Path(temporary))
        shutil.copytree(made, RELEASES / sys.argv[1])
