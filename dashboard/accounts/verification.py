"""Handles a reset link as proof of the address, since it goes only to the real owner."""

from typing import Any

from allauth.account.signals import password_reset
from django.contrib import messages
from django.dispatch import receiver
from django.http import HttpRequest

from workspaces.access.credentials import take_over
from workspaces.models import Member, User


def takeover_warning(email: str) -> str:
    """Word what to tell someone who is about to prove this address from outside its account."""
    if not User.objects.filter(email=email, email_verified=False).exists():
        return ""
    joined = Member.everywhere.filter(user__email=email).values_list("workspace__name", flat=True)
    warning = "Your address is now verified, and every earlier way into this account has ended."
    if names := ", ".join(joined):
        warning += (
            f" This account joined {names} before its address was verified. "
            "Put nothing into a workspace that you do not know."
        )
    return warning


@receiver(password_reset)
def _verify(request: HttpRequest, user: User, **_: Any) -> None:
    if warning := takeover_warning(user.email):
        take_over(user, password_hash=user.password)
        messages.warning(request, warning)
