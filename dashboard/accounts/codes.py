"""Checks a second factor's code, and asks for one as the last step of every login."""

from allauth.account.stages import LoginStageController
from allauth.mfa.base.forms import AuthenticateForm
from django.forms import Form
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from engine.errors import RunError
from workspaces.errors import Denied


def is_right(form: Form) -> bool:
    try:
        return form.is_valid()
    except RunError:
        raise Denied(
            "Your second factor cannot be decrypted. Ask whoever runs this server to check "
            "GREENROOM_ENCRYPTION_KEYS, or to remove it."
        ) from None


@page(get="nothing", post="nothing")
def ask_for_code(request: PageRequest) -> HttpResponseBase:
    """allauth's own view takes a form with no code for a security key's, which are off."""
    stage = LoginStageController.enter(request, "mfa_authenticate")
    if stage is None:
        return redirect("account_login")
    form = AuthenticateForm(request.POST or None, user=stage.login.user)
    if not is_right(form):
        return render(request, "mfa/authenticate.html", {"form": form})
    form.save()
    response: HttpResponseBase = stage.exit()
    return response
