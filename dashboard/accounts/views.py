"""Serves the pages of allauth that depend on how the server is set up."""

from allauth.account import views as allauth
from django import forms
from django.conf import settings
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from dashboard.accounts.claiming import mail_link
from dashboard.accounts.switches import require_passwords, with_passwords
from dashboard.editing.forms import Form


class AddressForm(Form):
    email = forms.EmailField(label="Email", max_length=254)


@page(get="nothing", post="nothing")
def log_in(request: PageRequest) -> HttpResponseBase:
    if request.method == "POST":
        require_passwords()
    response: HttpResponseBase = allauth.login(request)
    return response


@page(get="nothing", post="nothing")
@with_passwords
def sign_up(request: PageRequest) -> HttpResponseBase:
    """Where there is mail, the address is proved first, so nobody holds another's account."""
    if not (settings.MAIL_URL and settings.SIGNUP) or request.user.is_authenticated:
        response: HttpResponseBase = allauth.signup(request)
        return response
    form = AddressForm(request.POST or None)
    if form.is_valid():
        return mail_link(request, form.cleaned_data["email"].lower())
    return render(request, "account/signup.html", {"form": form, "by_mail": True})


@page(get="nothing", post="nothing")
@with_passwords
def reset_password(request: PageRequest) -> HttpResponseBase:
    if not settings.MAIL_URL:
        return render(request, "account/no_mail.html")
    response: HttpResponseBase = allauth.password_reset(request)
    return response


@page(get="nothing")
def password_was_reset(request: PageRequest) -> HttpResponseBase:
    return redirect("account_login")
