"""Makes the links that prove an address. Mail or the operator brings one to its owner alone.

A link holds a digest of the account's state, which its use changes, so it works once.
"""

from dataclasses import dataclass

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core import signing
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from workspaces.access.credentials import confirm_address, take_over
from workspaces.access.joining import open_account
from workspaces.errors import NotFound
from workspaces.models import User


@dataclass(frozen=True)
class Claim:
    email: str
    user: User | None
    invitation: str
    """This is the token of the invitation that led to the link, or empty."""


def claim_link(email: str, *, invitation: str = "") -> str:
    """Return the link, which is only a path if the server has no public URL."""
    state = _state_of(User.objects.filter(email=email).first())
    token = signing.dumps([email, invitation, state], salt=__name__)
    return f"{settings.PUBLIC_URL}/account/claim/{token}"


def find_claim(token: str) -> Claim:
    refusal = NotFound("This link was used or has expired. Ask for a new one.")
    try:
        email, invitation, state = signing.loads(
            token, salt=__name__, max_age=settings.PASSWORD_RESET_TIMEOUT
        )
    except signing.BadSignature:
        raise refusal from None
    user = User.objects.filter(email=email).first()
    if not constant_time_compare(state, _state_of(user)):
        raise refusal
    return Claim(email, user, invitation)


@transaction.atomic
def use_claim(token: str, *, password: str | None = None, logged_in: User | None = None) -> User:
    """Return the address's account, verified. It is opened or taken over if need be."""
    claim = find_claim(token)
    if claim.user is None:
        return open_account(
            claim.email, verified=True, password=password, invitation=claim.invitation
        )
    if claim.user == logged_in:
        confirm_address(claim.user)
    elif not claim.user.email_verified:
        take_over(claim.user, password_hash=make_password(password))
    return claim.user


def _state_of(user: User | None) -> str:
    """Leave out all that a stranger who holds the account could change to spoil the link."""
    state: list[object] = []
    if user and user.email_verified:
        identities = SocialAccount.objects.filter(user=user).order_by("id")
        state = [user.password, user.last_login, *identities.values_list("id", flat=True)]
    return salted_hmac(__name__, repr(state), algorithm="sha256").hexdigest()[:24]
