"""Sends a user to the provider, and acts on the identity that they come back with."""

from typing import Any, cast
from urllib.parse import quote

from allauth.account.utils import get_next_redirect_url
from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from dashboard.accounts.claiming import after_claim, log_in, mail_link
from dashboard.accounts.confirming import confirmed, note_confirmed
from dashboard.accounts.switches import require_sso
from dashboard.accounts.verification import takeover_warning
from workspaces.access import identities
from workspaces.access.claims import find_claim
from workspaces.access.credentials import disconnect_identity, has_second_factor
from workspaces.access.identities import Identity
from workspaces.errors import Conflict, Denied
from workspaces.models import User


@page(post="nothing")
@rate_limit(action="login")  # type: ignore[untyped-decorator]
def start(request: PageRequest) -> HttpResponseBase:
    tokens = {name: request.POST.get(name, "")[:2000] for name in ("invitation", "claim")}
    return _leave(request, "login", **tokens)


@page(post="login")
@confirmed
def connect(request: PageRequest) -> HttpResponseBase:
    return _leave(request, "connect", user=str(request.user.pk))


@page(post="login")
def confirm(request: PageRequest) -> HttpResponseBase:
    return _leave(request, "confirm", user=str(request.user.pk))


@page(post="login")
@confirmed
def disconnect(request: PageRequest) -> HttpResponseBase:
    user = cast(User, request.user)
    if not (settings.PASSWORDS and user.has_usable_password()):
        raise Conflict("Single sign-on is your only way to log in, so it stays connected.")
    disconnect_identity(user)
    messages.success(request, "Single sign-on is disconnected.")
    return redirect("security")


def _leave(request: PageRequest, action: str, **more: str) -> HttpResponseBase:
    """Answer with a page that moves on by itself.

    Browsers hold a form's redirects to the CSP's `form-action`, and a provider may send the user
    through hosts that nobody can list beforehand.
    """
    from dashboard.accounts import openid

    require_sso()
    purpose = {"action": action, "next": get_next_redirect_url(request), **more}
    try:
        address = openid.start(request, purpose, afresh=action == "confirm")
    except openid.ProviderFailed:
        return _failed(request)
    return render(request, "account/leaving.html", {"address": address})


@page(get="nothing")
def callback(request: PageRequest) -> HttpResponseBase:
    from dashboard.accounts import openid

    require_sso()
    try:
        identity, purpose = openid.finish(request)
    except openid.ProviderFailed:
        return _failed(request)
    if purpose["action"] == "login":
        return _log_in(request, identity, purpose)
    user = request.user
    if not isinstance(user, User) or str(user.pk) != purpose["user"]:
        raise Denied("You were logged out meanwhile. Log in and start again.")
    if purpose["action"] == "connect":
        identities.connect(user, identity)
        messages.success(request, "Single sign-on is connected.")
    elif identities.owner_of(identity) == user and not has_second_factor(user):
        note_confirmed(request)
    else:
        raise Denied(f"That login does not confirm that you are {user.email}.")
    return HttpResponseRedirect(purpose["next"]) if purpose["next"] else redirect("security")


def _log_in(request: PageRequest, identity: Identity, purpose: dict[str, Any]) -> HttpResponseBase:
    if token := purpose["claim"]:
        claim, present = find_claim(token), request.user if request.user.is_authenticated else None
        warning = "" if claim.user == present else takeover_warning(claim.email)
        user = identities.connect_by_claim(token, identity, logged_in=present)
        return log_in(request, user, after_claim(claim), warning)
    invitation, onward = purpose["invitation"], purpose["next"]
    is_known = identities.owner_of(identity) is not None
    has_account = is_known or User.objects.filter(email=identity.email).exists()
    warning = "" if is_known else takeover_warning(identity.email)
    try:
        user = identities.account_for(identity, invitation=invitation)
    except identities.NeedsProof:
        return mail_link(request, identity.email, invitation=invitation)
    if invitation and has_account:  # It is accepted there, after any second factor.
        onward = f"/invitations/{quote(invitation, safe='')}"
    return log_in(request, user, onward, warning)


def _failed(request: PageRequest) -> HttpResponseBase:
    context = {
        "title": "Single sign-on failed",
        "detail": "Your provider cannot be reached, or its answer was refused. Try again. If it "
        "goes on, the server's log has the cause.",
    }
    return render(request, "error.html", context, status=502)
