"""Only these of allauth's views are served. It finds them by their names."""

from allauth.account import views as allauth
from django.urls import path, re_path

from dashboard.access import page
from dashboard.accounts import views

_anyone = page(get="nothing", post="nothing")
_user = page(get="login", post="login")

urlpatterns = [
    path("login", _anyone(allauth.login), name="account_login"),
    path("logout", page(post="nothing")(allauth.logout), name="account_logout"),
    path("signup", _anyone(allauth.signup), name="account_signup"),
    path("account/inactive", _anyone(allauth.account_inactive), name="account_inactive"),
    path("account/password", _user(allauth.password_change), name="account_change_password"),
    path("account/password/set", _user(allauth.password_set), name="account_set_password"),
    path("account/reset", views.reset_password, name="account_reset_password"),
    path(
        "account/reset/sent",
        page(get="nothing")(allauth.password_reset_done),
        name="account_reset_password_done",
    ),
    path(
        "account/reset/done",
        views.password_was_reset,
        name="account_reset_password_from_key_done",
    ),
    re_path(
        r"^account/reset/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)$",
        _anyone(allauth.password_reset_from_key),
        name="account_reset_password_from_key",
    ),
]
