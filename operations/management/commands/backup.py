"""Defines the command `backup`, which writes all data to a zip file."""

import os
from argparse import ArgumentParser
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from django.core.management import BaseCommand, CommandError

from operations.backups import BackupError, write_backup


class Command(BaseCommand):
    help = "Write every workspace and its uploads to a new zip file. The server may keep running."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        if file.exists():
            raise CommandError(f"{file} exists. Choose another name.")
        try:
            # The name appears only once the backup is whole, and only its owner can read it.
            with NamedTemporaryFile("w+b", dir=file.parent) as draft:
                rows = write_backup(draft)
                draft.flush()
                os.link(draft.name, file)
        except (BackupError, OSError) as error:
            raise CommandError(error) from None
        self.stdout.write(
            f"Wrote {rows:,} rows to {file}. It does not hold the encryption keys: keep those too."
        )
