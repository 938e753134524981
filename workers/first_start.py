"""Creates what a new installation needs before anyone can use it."""

import secrets
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction

from engine.errors import Invalid
from testcases.demo import load_demo
from workspaces.access.keys import NewKey, create_key
from workspaces.access.members import NewWorkspace, create_workspace
from workspaces.actors import SCOPES, Actor
from workspaces.models import AuditEvent, Member, Workspace

FIRST_EMAIL = "owner@greenroom.localhost"


@dataclass(frozen=True)
class FirstLogin:
    email: str
    password: str | None
    """There is none if the operator has switched passwords off."""
    api_key: str


@transaction.atomic
def create_first_workspace() -> FirstLogin | None:
    """Create the first login if the database is empty. Its password and key are shown only once."""
    if Workspace.objects.exists():
        return None
    owner = create_workspace(NewWorkspace(name="My workspace", owner=FIRST_EMAIL))
    password = secrets.token_urlsafe(15) if settings.PASSWORDS else None
    owner.user.set_password(password)
    owner.user.save()
    _, key = create_key(Actor.operator(owner.workspace), NewKey(name="first", scopes=list(SCOPES)))
    return FirstLogin(FIRST_EMAIL, password, key)


def add_demo() -> str | None:
    """Load the demo once, and say which model it uses.

    Only the first owner's workspace gets it, because it may hold the operator's key.
    """
    own = Member.everywhere.filter(user__email=FIRST_EMAIL, role="owner").order_by("id").first()
    if own is None:
        raise Invalid.at(
            "", f"It goes only into the workspace of {FIRST_EMAIL}, which is not here."
        )
    workspace = own.workspace
    loaded = AuditEvent.objects.of(workspace).filter(action="demo.loaded")
    if loaded.exists():
        return None
    return load_demo(Actor.operator(workspace))
