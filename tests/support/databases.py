"""Empty databases that are already migrated, copied from templates that `.cache` keeps."""

import contextlib
import fcntl
import hashlib
import shutil
import signal
import sqlite3
import tempfile
from functools import cache
from pathlib import Path

from tests.support.processes import ROOT, Postgres, environment, manage, postgres_program

TEMPLATES = ROOT / ".cache/test-databases"
SQLITE_FILE = "greenroom.sqlite3"


def migrated_environment(data_dir, **settings):
    """The environment of an installation of its own, whose SQLite database is migrated."""
    Path(data_dir).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_template("sqlite", _make_sqlite), Path(data_dir, SQLITE_FILE))
    return environment(data_dir, **settings)


def migrated_postgres():
    version = hashlib.sha256(postgres_program("postgres").encode()).hexdigest()[:8]
    return Postgres("-F", template=_template(f"postgres-{version}", _make_postgres))


def _template(kind, make):
    """One process makes it while the others wait, and it replaces that of older migrations."""
    path = TEMPLATES / kind / _migrations_digest()
    TEMPLATES.mkdir(parents=True, exist_ok=True)
    with open(TEMPLATES / f"{kind}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            shutil.rmtree(path.parent, ignore_errors=True)
            path.parent.mkdir()
            with tempfile.TemporaryDirectory() as data_dir:
                make(data_dir, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    return path


@cache
def _migrations_digest():
    files = [ROOT / "requirements.txt", *sorted(ROOT.glob("*/migrations/*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _migrate(env):
    ran = manage(env, "migrate", "--skip-checks")
    if ran.returncode:
        raise RuntimeError(f"The migrations failed.\n{ran.stderr}")


def _make_sqlite(data_dir, target):
    _migrate(environment(data_dir))
    with (
        contextlib.closing(sqlite3.connect(Path(data_dir, SQLITE_FILE))) as source,
        contextlib.closing(sqlite3.connect(target)) as copy,
    ):
        source.backup(copy)


def _make_postgres(data_dir, target):
    with Postgres("-F") as postgres:
        # The settings want a Redis beside PostgreSQL, but migrating never calls it.
        unused = f"redis://127.0.0.1:{postgres.port}/0"
        _migrate(environment(data_dir, DATABASE_URL=postgres.url, REDIS_URL=unused))
        postgres.stop(signal.SIGINT)
        shutil.copytree(postgres.data, target)
