"""A reset link goes only to the address's real owner, so using one verifies the address."""

from typing import Any

from allauth.account.signals import password_reset
from django.contrib import messages
from django.dispatch import receiver
from django.http import HttpRequest

from workspaces.access.members import verify_email
from workspaces.models import Member, User


@receiver(password_reset)
def _verify(request: HttpRequest, user: User, **_: Any) -> None:
    if user.email_verified:
        return
    earlier = list(Member.everywhere.filter(user=user).values_list("workspace__name", flat=True))
    verify_email(user)
    if earlier:
        messages.warning(
            request,
            f"This account joined {', '.join(earlier)} before its address was verified. "
            "Put nothing into a workspace that you do not know.",
        )
