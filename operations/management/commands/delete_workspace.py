"""Defines the command `delete_workspace`, which deletes a workspace and all its data."""

from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandError

from engine.errors import Invalid
from workspaces.errors import NotFound
from workspaces.management.options import Once
from workspaces.removal import delete_workspace


class Command(BaseCommand):
    help = "Delete a workspace with everything in it. This cannot be undone."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=UUID)
        parser.add_argument(
            "--confirm", action=Once, required=True, metavar="NAME", help="its name"
        )

    def handle(self, *, id: UUID, confirm: str, **_: Any) -> None:
        try:
            delete_workspace(id, confirmation=confirm)
        except (Invalid, NotFound) as error:
            raise CommandError(error) from None
        self.stdout.write(f"Deleted {confirm}.")
