"""Brings the database up to date for the commands that do so before they start."""

import fcntl

from django.conf import settings
from django.core.management import call_command


def migrate() -> None:
    """Migrate under a lock, since two commands that start together would create a table twice."""
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call_command("migrate", verbosity=0, skip_checks=True)
