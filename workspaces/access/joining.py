"""Lets a person open an account by invitation, or start a workspace."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from engine import limits
from engine.errors import Invalid, Problem
from workspaces.access.members import (
    NewWorkspace,
    accept_invitation,
    create_workspace,
    find_invitation,
)
from workspaces.errors import Conflict
from workspaces.models import Member, User


def join_with_new_account(token: str, *, password: str) -> Member:
    """Open an account by invitation. The inviter has the link too, so it alters no existing one."""
    user = User(email=find_invitation(token).email)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(Problem("password", message) for message in error.messages) from None
    user.set_password(password)
    with transaction.atomic():
        try:
            user.save(force_insert=True)
        except IntegrityError:
            raise Conflict(f"{user.email} has an account already. Log in to join.") from None
        return accept_invitation(token, user)


def start_workspace(user: User, *, name: str) -> Member:
    if Member.everywhere.filter(user=user, role="owner").count() >= limits.OWNED_WORKSPACES:
        raise Invalid.at("name", f"One person may own {limits.OWNED_WORKSPACES} workspaces.")
    return create_workspace(NewWorkspace.parse({"name": name, "owner": user.email}))
