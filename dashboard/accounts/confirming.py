"""Asks for a recent proof before a way to log in changes, so that a stolen session adds none.

allauth's own check counts no fresh login, and has no way for a user without a password.
"""

import time
from functools import wraps
from typing import Any, cast

from allauth.account.forms import ReauthenticateForm as PasswordForm
from allauth.account.utils import get_next_redirect_url
from allauth.mfa.base.forms import ReauthenticateForm as CodeForm
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse

from dashboard.access import PageRequest, View, page
from dashboard.accounts.codes import is_right
from dashboard.accounts.signals import CONFIRMED_AT
from workspaces.access.credentials import has_second_factor
from workspaces.access.identities import identity_of
from workspaces.models import User

_LASTS_SECONDS = 600


def note_confirmed(request: HttpRequest) -> None:
    request.session[CONFIRMED_AT] = time.time()


def confirmed(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if time.time() - request.session.get(CONFIRMED_AT, 0) < _LASTS_SECONDS:
            return view(request, **arguments)
        onward = reverse("security") if request.method == "POST" else request.get_full_path()
        return redirect_to_login(onward, reverse("confirm"))

    return guarded


@page(get="login", post="login")
def confirm(request: PageRequest) -> HttpResponseBase:
    """Take the second factor from a user who has one, and else the password or single sign-on."""
    user, form = cast(User, request.user), None
    onward = get_next_redirect_url(request) or reverse("security")
    if by_code := has_second_factor(user):
        form = CodeForm(request.POST or None, user=user)
    elif settings.PASSWORDS and user.has_usable_password():
        form = PasswordForm(request.POST or None, user=user)
    if form and (is_right(form) if by_code else form.is_valid()):
        note_confirmed(request)
        return HttpResponseRedirect(onward)
    by_sso = not by_code and identity_of(user)
    context = {"form": form, "by_code": by_code, "by_sso": by_sso, "next": onward}
    return render(request, "account/confirm.html", context)
