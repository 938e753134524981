"""Creates a private server's database. Migrating is slow, so an empty copy is kept in the cache."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection


def create_empty_database() -> None:
    database = Path(settings.DATABASES["default"]["NAME"])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "greenroom"
    kept = cache / f"empty-{_migrations_digest()}.sqlite3"
    if os.access(kept, os.R_OK):
        shutil.copyfile(kept, database)
        return
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()  # This moves the write-ahead log into the file.
    with suppress(OSError):  # A home folder that cannot be written only costs time.
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The copy is renamed, so that no other start reads half of it.
        shutil.copyfile(database, kept.with_suffix(f".{os.getpid()}")).replace(kept)


def _migrations_digest() -> str:
    digest = hashlib.sha256(django.__version__.encode())
    for app in apps.get_app_configs():
        for path in sorted(Path(app.path).glob("migrations/*.py")):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]
