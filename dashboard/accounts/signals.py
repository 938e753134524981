"""Follows what allauth does. Every process imports this, so it imports no view or form."""

import time
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added, authenticator_reset
from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest

from workspaces.access.credentials import record
from workspaces.models import User

CONFIRMED_AT = "confirmed_at"


@receiver(user_logged_in)
def _count_a_login_as_confirmation(request: HttpRequest, **_: Any) -> None:
    request.session[CONFIRMED_AT] = time.time()


@receiver(authenticator_added)
def _record_a_second_factor(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        record(user, "account.second_factor_added")


@receiver(authenticator_reset)
def _record_new_codes(user: User, **_: Any) -> None:
    record(user, "account.recovery_codes_renewed")
