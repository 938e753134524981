"""Shows how a user logs in, and manages their second factor."""

from typing import cast

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp.views import activate_totp
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from dashboard.accounts.confirming import confirmed
from workspaces.access import credentials
from workspaces.access.identities import identity_of
from workspaces.encryption import seal, unseal
from workspaces.models import User


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return seal(text)

    def decrypt(self, encrypted_text: str) -> str:
        return unseal(encrypted_text)

    def build_totp_svg(self, url: str) -> str:
        """Give the code a white ground, without which no camera reads it on the dark theme."""
        svg: str = super().build_totp_svg(url)
        return svg.replace("<path", '<rect width="100%" height="100%" fill="white"/><path', 1)


@page(get="login")
def security(request: PageRequest) -> HttpResponseBase:
    user = cast(User, request.user)
    context = {
        "identity": identity_of(user),
        "factor": _app_of(user),
        "must_verify": _must_verify(user),
    }
    return render(request, "account/security.html", context)


@page(get="login", post="login")
@confirmed
def add_second_factor(request: PageRequest) -> HttpResponseBase:
    user = cast(User, request.user)
    if _must_verify(user) or credentials.has_second_factor(user):
        return redirect("security")
    response: HttpResponseBase = activate_totp(request)
    if app := _app_of(user):  # allauth would let the code that turned it on log in too.
        app.wrap().validate_code(request.POST.get("code", ""))
    return response


@page(post="login")
@confirmed
def remove_second_factor(request: PageRequest) -> HttpResponseBase:
    if credentials.remove_second_factor(cast(User, request.user)):
        messages.success(request, "Your second factor is off.")
    return redirect("security")


@page(get="login", post="login")
@confirmed
def recovery_codes(request: PageRequest) -> HttpResponseBase:
    if not credentials.has_second_factor(cast(User, request.user)):
        return redirect("security")
    is_renewal = request.method == "POST"
    view = recovery.generate_recovery_codes if is_renewal else recovery.view_recovery_codes
    response: HttpResponseBase = view(request)
    return response


def _app_of(user: User) -> Authenticator | None:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).first()


def _must_verify(user: User) -> bool:
    """The first proof of an address ends its second factor, so a mailed link would get past one."""
    return bool(settings.MAIL_URL) and not user.email_verified
