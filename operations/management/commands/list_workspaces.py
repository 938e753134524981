"""Defines the command `list_workspaces`, which prints each workspace and its owners."""

import json
from typing import Any

from django.core.management import BaseCommand

from workspaces.models import Member, Workspace


class Command(BaseCommand):
    help = "Print a JSON line for each workspace, with its id, name and owners."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        for workspace in Workspace.objects.order_by("id"):
            owners = Member.objects.of(workspace).filter(role="owner")
            emails = list(owners.values_list("user__email", flat=True))
            line = {"workspace": str(workspace.id), "name": workspace.name, "owners": emails}
            self.stdout.write(json.dumps(line))
