"""Sends the link that proves an address, and serves the page that it opens."""

from copy import copy
from typing import cast

from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from dashboard.accounts.switches import require_passwords
from dashboard.accounts.verification import takeover_warning
from dashboard.editing.forms import Form
from engine.errors import Invalid
from workspaces.access.claims import Claim, claim_link, find_claim, use_claim
from workspaces.access.joining import check_password
from workspaces.errors import Denied, NotFound
from workspaces.models import User


class PasswordForm(Form):
    password = forms.CharField(
        label="Choose a password",
        strip=False,
        max_length=1000,
        help_text="At least 10 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password", "autofocus": True}),
    )


def mail_link(request: PageRequest, email: str, *, invitation: str = "") -> HttpResponseBase:
    """Send the link. The page is the same for every address, so it shows nobody's account."""
    if not ratelimit.consume(_as_post(request), action="reset_password", key=email):
        return render(request, "429.html", status=429)
    if User.objects.filter(email=email, email_verified=True).exists():
        template, link = "account/email/has_account", f"{settings.PUBLIC_URL}/login"
    else:
        template, link = "account/email/claim", claim_link(email, invitation=invitation)
    get_adapter().send_mail(template, email, {"link": link})
    return render(request, "account/link_sent.html", {"email": email})


def _as_post(request: PageRequest) -> PageRequest:
    """allauth counts no GET, and that is how a provider sends the user back."""
    counted = copy(request)
    counted.method = "POST"
    return counted


@page(post="login")
def verify(request: PageRequest) -> HttpResponseBase:
    if not settings.MAIL_URL:
        raise NotFound("This server sends no mail.")
    return mail_link(request, cast(User, request.user).email)


@page(get="nothing", post="nothing")
def claim(request: PageRequest, token: str) -> HttpResponseBase:
    """Only a POST uses the link, since mail scanners open every link that they see."""
    found, form = find_claim(token), PasswordForm(request.POST or None)
    is_verified = bool(found.user and found.user.email_verified)
    is_theirs = found.user == request.user
    if request.method == "POST":
        if is_verified:
            raise Denied("This link only connects single sign-on.")
        if is_theirs:
            use_claim(token, logged_in=found.user)
            messages.success(request, "Your address is verified.")
            return redirect(after_claim(found))
        require_passwords()
        if form.is_valid():
            password, warning = form.cleaned_data["password"], takeover_warning(found.email)
            try:
                check_password(found.email, password)
            except Invalid as error:
                form.show(error)
            else:
                user = use_claim(token, password=password)
                return log_in(request, user, after_claim(found), warning)
    context = {
        "claim": found,
        "token": token,
        "form": form,
        "is_verified": is_verified,
        "is_theirs": is_theirs,
    }
    return render(request, "account/claim.html", context)


def after_claim(used: Claim) -> str:
    """A new account has joined already. One that existed is still asked whether it wants to."""
    return f"/invitations/{used.invitation}" if used.invitation and used.user else "/"


def log_in(request: PageRequest, user: User, onward: str | None, warning: str) -> HttpResponseBase:
    """Log in through allauth, which asks for the second factor if the user has one."""
    if request.user.is_authenticated:
        logout(request)
    if warning:
        messages.warning(request, warning)
    response: HttpResponseBase = perform_login(request, user, redirect_url=onward)
    return response
