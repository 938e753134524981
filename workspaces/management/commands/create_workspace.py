"""Defines the command `create_workspace`, which makes a workspace and its first API key."""

import json
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.core.management import BaseCommand, CommandError

from engine.errors import Invalid
from workspaces.access.claims import claim_link
from workspaces.access.keys import NewKey, create_key
from workspaces.access.members import NewWorkspace, provision_workspace
from workspaces.actors import SCOPES, Actor
from workspaces.db.migrating import migrate
from workspaces.management.options import Once
from workspaces.models import Member


class Command(BaseCommand):
    help = (
        "Create a workspace, and print its id and an API key with every scope. "
        "A new owner gets in through single sign-on, or `reset_link EMAIL`."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--owner", action=Once, required=True, metavar="EMAIL")

    def handle(self, *, name: str, owner: str, **options: Any) -> None:
        try:
            new = NewWorkspace.parse({"name": name, "owner": owner})
        except Invalid as error:
            raise CommandError(error, returncode=2) from None
        migrate()
        workspace = provision_workspace(new)
        if not Member.objects.of(workspace).exists():
            self.stderr.write(
                f"{new.owner} has an account whose address is not verified, so it may be someone "
                f"else's. {_ask_for_proof(new.owner)}: they own the new workspace once they have "
                "used it."
            )
        _, key = create_key(Actor.operator(workspace), NewKey(name="first", scopes=list(SCOPES)))
        self.stdout.write(json.dumps({"workspace": str(workspace.id), "api_key": key}))


def _ask_for_proof(email: str) -> str:
    """Mail a link if that is possible, and say what the operator has to do."""
    if settings.MAIL_URL:
        text = (
            "A Greenroom workspace is waiting for you. Open this within an hour, to prove that "
            f"this address is yours:\n\n{claim_link(email)}"
        )
        with suppress(OSError):  # Every error of smtplib is one.
            send_mail("Verify your address for Greenroom", text, None, [email])
            return "They have been mailed a link"
    return f"Send them the link from `{'reset' if settings.PASSWORDS else 'sso'}_link {email}`"
