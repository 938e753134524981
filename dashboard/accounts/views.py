from allauth.account import views as allauth
from django.conf import settings
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import Visit, page


@page(get="nothing", post="nothing")
def reset_password(request: Visit) -> HttpResponseBase:
    if not settings.MAIL_URL:
        return render(request, "account/no_mail.html")
    response: HttpResponseBase = allauth.password_reset(request)
    return response


@page(get="nothing")
def password_was_reset(request: Visit) -> HttpResponseBase:
    return redirect("account_login")
