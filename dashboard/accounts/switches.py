"""Closes the pages of a way to log in that the operator has not switched on."""

from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from dashboard.access import View
from workspaces.errors import Denied, NotFound


def require_passwords() -> None:
    if not settings.PASSWORDS:
        raise Denied("This server has no passwords. Log in with single sign-on.")


def require_sso() -> None:
    if not settings.OIDC_ISSUER:
        raise NotFound("This server has no single sign-on.")


def with_passwords(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        require_passwords()
        return view(request, **arguments)

    return guarded
