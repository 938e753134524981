"""Decides which account an identity from single sign-on opens.

An equal address alone never joins an identity to an account. It takes a login to that account, a
link that proves the address, or the provider's word that it has verified the address.
"""

from dataclasses import dataclass

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import IntegrityError, transaction

from workspaces.access.claims import use_claim
from workspaces.access.credentials import confirm_address, record, take_over
from workspaces.access.joining import open_account
from workspaces.access.members import find_invitation
from workspaces.access.tokens import digest
from workspaces.errors import Conflict, Denied
from workspaces.models import User


@dataclass(frozen=True)
class Identity:
    subject: str
    """This is a digest of the provider's id for the person."""
    email: str
    """It is in lower case, and empty if the provider gave no valid one."""
    verified: bool


class NeedsProof(Exception):
    """The provider does not vouch for the address, and mail can prove it."""


def issuer_id() -> str:
    """Name the provider. Subjects are unique only within one, so another's identities are void."""
    return digest(settings.OIDC_ISSUER.rstrip("/"))


def identity_of(user: User) -> SocialAccount | None:
    return SocialAccount.objects.filter(user=user, provider=issuer_id()).first()


def owner_of(identity: Identity) -> User | None:
    known = SocialAccount.objects.filter(provider=issuer_id(), uid=identity.subject).first()
    return known.user if known else None


@transaction.atomic
def connect(user: User, identity: Identity) -> None:
    """Make this the user's one identity. The caller has proof that the account is theirs."""
    if owner_of(identity) not in (None, user):
        raise Conflict("That identity is connected to another Greenroom account.")
    SocialAccount.objects.filter(user=user).delete()
    try:
        SocialAccount.objects.create(
            user=user,
            provider=issuer_id(),
            uid=identity.subject,
            extra_data={"email": identity.email},
        )
    except IntegrityError:
        raise Conflict("That identity was connected a moment ago. Log in again.") from None
    record(user, "account.sso_connected")
    _note_proof(user, identity)


@transaction.atomic
def connect_by_claim(token: str, identity: Identity, *, logged_in: User | None) -> User:
    user = use_claim(token, logged_in=logged_in)
    connect(user, identity)
    return user


@transaction.atomic
def account_for(identity: Identity, *, invitation: str = "") -> User:
    """Find the identity's account, or open one if sign-up or the invitation allows it."""
    if user := owner_of(identity):
        _note_proof(user, identity)
        return user
    if not identity.email:
        raise Denied("Your provider gave no usable email address. Ask whoever runs this server.")
    if invitation and (invited := find_invitation(invitation).email) != identity.email:
        raise Denied(f"This invitation is for {invited}, and you signed in as {identity.email}.")
    user = User.objects.select_for_update().filter(email=identity.email).first()
    may_open = bool(invitation or settings.SIGNUP)
    if not identity.verified:
        if settings.MAIL_URL and may_open:
            raise NeedsProof
        if user or not may_open:  # One answer for both does not show who has an account.
            raise Denied(
                f"Your provider has not verified {identity.email}, so it opens no account here. "
                "If you have one, log in another way and connect single sign-on under Login and "
                "security, or ask whoever runs this server for a link. If you were invited, open "
                "the invitation's link."
            )
    if user is None:
        user = open_account(identity.email, verified=identity.verified, invitation=invitation)
    elif not user.email_verified:
        take_over(user, password_hash=make_password(None))
    elif identity_of(user):  # A company may give a former colleague's address to someone new.
        raise Denied(
            f"The account {user.email} is connected to another identity at your provider. "
            "If it is yours, ask whoever runs this server for a link."
        )
    connect(user, identity)
    return user


def _note_proof(user: User, identity: Identity) -> None:
    if identity.verified and identity.email == user.email:
        confirm_address(user)
