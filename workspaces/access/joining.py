"""Lets a person open an account by invitation or sign-up, or start a workspace."""

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from engine import limits
from engine.errors import Invalid, Problem
from workspaces.access.members import NewWorkspace, accept_invitation, create_workspace
from workspaces.errors import Conflict, Denied
from workspaces.models import Member, User


def check_password(email: str, password: str) -> None:
    try:
        validate_password(password, User(email=email))
    except ValidationError as error:
        raise Invalid(Problem("password", message) for message in error.messages) from None


@transaction.atomic
def open_account(
    email: str, *, verified: bool, password: str | None = None, invitation: str = ""
) -> User:
    """Open an account by the invitation with that token, or else by sign-up.

    The inviter has the invitation's link too, so this alters no existing account.
    """
    if not invitation and not settings.SIGNUP:
        raise Denied(
            f"{email} has no account here, and sign-up is closed. Ask a workspace's owner for an "
            "invitation, and open its link."
        )
    user = User(email=email, email_verified=verified)
    user.set_password(password)
    try:
        user.save(force_insert=True)
    except IntegrityError:
        raise Conflict(f"{email} has an account already. Log in to go on.") from None
    if invitation:
        accept_invitation(invitation, user)
    else:
        start_own_workspace(user)
    return user


def start_own_workspace(user: User) -> None:
    create_workspace(NewWorkspace(name=f"{user.email[:180]}'s workspace", owner=user.email))


def start_workspace(user: User, *, name: str) -> Member:
    if Member.everywhere.filter(user=user, role="owner").count() >= limits.OWNED_WORKSPACES:
        raise Invalid.at("name", f"One person may own {limits.OWNED_WORKSPACES} workspaces.")
    return create_workspace(NewWorkspace.parse({"name": name, "owner": user.email}))
