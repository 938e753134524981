"""Defines the command `restore`, which loads a backup into an empty installation."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from operations.backups import BackupError, restore_backup
from operations.sealed import count_unreadable


class Command(BaseCommand):
    help = "Load a backup into an empty installation, embedded or on PostgreSQL."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        try:
            with file.open("rb") as backup:
                self.stdout.write(f"Restored {restore_backup(backup):,} rows.")
        except (BackupError, OSError) as error:
            raise CommandError(error) from None
        if unreadable := count_unreadable():
            self.stderr.write(
                f"{unreadable} keys, secrets and second factors cannot be decrypted. Set "
                "GREENROOM_ENCRYPTION_KEYS to the old installation's, or save each one again."
            )
