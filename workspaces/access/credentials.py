"""Keeps what opens an account besides its password: its second factor and its identity."""

from collections.abc import Iterable
from uuid import UUID

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.db import transaction

from workspaces import audit
from workspaces.access.members import verify_email
from workspaces.actors import Actor
from workspaces.models import Member, User


def record(user: User, action: str, *, by_operator: bool = False) -> None:
    """Write a change of the account to the audit log of each workspace that it can open."""
    for member in Member.everywhere.filter(user=user).select_related("workspace", "user"):
        actor = Actor.operator(member.workspace) if by_operator else Actor.member(member)
        audit.record(actor, action, user.email)


def with_second_factor(user_ids: Iterable[UUID]) -> set[UUID]:
    apps = Authenticator.objects.filter(user_id__in=user_ids, type=Authenticator.Type.TOTP)
    return set(apps.values_list("user_id", flat=True))


def has_second_factor(user: User) -> bool:
    return bool(with_second_factor([user.id]))


@transaction.atomic
def remove_second_factor(user: User, *, by_operator: bool = False) -> bool:
    """Remove it with its recovery codes, and say whether there was one."""
    if removed := bool(Authenticator.objects.filter(user=user).delete()[0]):
        record(user, "account.second_factor_removed", by_operator=by_operator)
    return removed


@transaction.atomic
def disconnect_identity(user: User) -> None:
    if SocialAccount.objects.filter(user=user).delete()[0]:
        record(user, "account.sso_disconnected")


@transaction.atomic
def confirm_address(user: User) -> None:
    """Verify the address of a user who is logged in, and so has proved to hold the account too."""
    if not user.email_verified:
        record(user, "account.verified")
        verify_email(user)


@transaction.atomic
def take_over(user: User, *, password_hash: str) -> None:
    """Give an unverified account to whoever has proved its address, and to nobody else.

    A stranger may have opened it, so every earlier way in ends. Sessions end with the password.
    """
    user.password = password_hash
    user.save(update_fields=["password"])
    remove_second_factor(user)
    disconnect_identity(user)
    confirm_address(user)
