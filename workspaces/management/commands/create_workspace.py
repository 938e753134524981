import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command

from engine.errors import Invalid
from workspaces.actors import SCOPES, Actor
from workspaces.keys import NewKey, create_key
from workspaces.members import NewWorkspace, create_workspace


class Command(BaseCommand):
    help = (
        "Create a workspace, and print its id and an API key with every scope. "
        "A new owner gets a password through `reset_link EMAIL`."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--owner", required=True, metavar="EMAIL")

    def handle(self, *, name: str, owner: str, **options: Any) -> None:
        try:
            new = NewWorkspace.parse({"name": name, "owner": owner})
        except Invalid as error:
            raise CommandError(error, returncode=2) from None
        call_command("migrate", verbosity=0, skip_checks=True)
        member = create_workspace(new)
        workspace = member.workspace
        if member.user.has_usable_password():
            self.stderr.write(
                f"{new.owner} has an account already, and whoever knows its password owns the new "
                "workspace. Addresses are not verified: if in doubt, replace the password."
            )
        _, key = create_key(Actor.operator(workspace), NewKey(name="first", scopes=list(SCOPES)))
        self.stdout.write(json.dumps({"workspace": str(workspace.id), "api_key": key}))
