"""Only these of allauth's views are served. It finds them by their names."""

from allauth.account import views as allauth
from django.urls import path, re_path

from dashboard.access import page
from dashboard.accounts import claiming, codes, confirming, security, single_sign_on, views
from dashboard.accounts.confirming import confirmed
from dashboard.accounts.switches import with_passwords

_anyone = page(get="nothing", post="nothing")
_user = page(get="login", post="login")

urlpatterns = [
    path("login", views.log_in, name="account_login"),
    path("logout", page(post="nothing")(allauth.logout), name="account_logout"),
    path("signup", views.sign_up, name="account_signup"),
    path("account/inactive", _anyone(allauth.account_inactive), name="account_inactive"),
    path(
        "account/password",
        _user(with_passwords(allauth.password_change)),
        name="account_change_password",
    ),
    path(
        "account/password/set",
        _user(with_passwords(confirmed(allauth.password_set))),
        name="account_set_password",
    ),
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
        _anyone(with_passwords(allauth.password_reset_from_key)),
        name="account_reset_password_from_key",
    ),
    path("account/claim/<str:token>", claiming.claim, name="claim"),
    path("account/verify", claiming.verify, name="verify-address"),
    path("account/confirm", confirming.confirm, name="confirm"),
    path("account/security", security.security, name="security"),
    path("account/second-factor", security.add_second_factor, name="mfa_activate_totp"),
    path(
        "account/second-factor/remove", security.remove_second_factor, name="remove-second-factor"
    ),
    path("account/recovery-codes", security.recovery_codes, name="mfa_view_recovery_codes"),
    path("login/code", codes.ask_for_code, name="mfa_authenticate"),
    path("account/sso/start", single_sign_on.start, name="sso-start"),
    path("account/sso/callback", single_sign_on.callback, name="sso-callback"),
    path("account/sso/connect", single_sign_on.connect, name="sso-connect"),
    path("account/sso/confirm", single_sign_on.confirm, name="sso-confirm"),
    path("account/sso/disconnect", single_sign_on.disconnect, name="sso-disconnect"),
]
