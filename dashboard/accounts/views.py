from allauth.account import views as allauth
from django.conf import settings
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page


@page(get="nothing", post="nothing")
def reset_password(request: PageRequest) -> HttpResponseBase:
    if not settings.MAIL_URL:
        return render(request, "account/no_mail.html")
    response: HttpResponseBase = allauth.password_reset(request)
    return response


@page(get="nothing")
def password_was_reset(request: PageRequest) -> HttpResponseBase:
    return redirect("account_login")
