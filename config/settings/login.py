"""Sets how people sign up and log in, and the mail that they are sent."""

import os
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from config.settings.reading import read_choice, read_number, read_text
from config.settings.server import PUBLIC_URL
from config.single_sign_on import read_provider

SIGNUP = read_choice("GREENROOM_SIGNUP", "false", "true", "0", "1") in ("true", "1")
OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET = read_provider(os.environ)
PASSWORDS = read_choice("GREENROOM_PASSWORDS", "true", "false", "0", "1") in ("true", "1")
if not PASSWORDS and not OIDC_ISSUER:
    raise ImproperlyConfigured(
        "GREENROOM_PASSWORDS=false needs GREENROOM_OIDC_ISSUER, or nobody could log in."
    )
ALLAUTH_TRUSTED_PROXY_COUNT = read_number("GREENROOM_PROXIES", 0, least=0)
MAIL_URL = read_text("GREENROOM_MAIL_URL")
if MAIL_URL:
    if not PUBLIC_URL:
        raise ImproperlyConfigured("GREENROOM_MAIL_URL needs GREENROOM_PUBLIC_URL, for its links.")
    globals().update(environ.Env().email_url("GREENROOM_MAIL_URL"))
DEFAULT_FROM_EMAIL = (
    read_text("GREENROOM_MAIL_FROM") or f"greenroom@{urlsplit(PUBLIC_URL).hostname}"
)
EMAIL_TIMEOUT = 10

LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "/login"
LOGIN_REDIRECT_URL = "/"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in (
        ("MinimumLength", {"min_length": 10}),
        ("UserAttributeSimilarity", {}),
        ("CommonPassword", {}),
        ("NumericPassword", {}),
    )
]
SESSION_SERIALIZER = "config.sessions.SealedSerializer"
ACCOUNT_ADAPTER = "dashboard.accounts.adapter.Adapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "20/5m/ip,5/5m/key"}
SOCIALACCOUNT_ADAPTER = "dashboard.accounts.openid_transport.SocialAdapter"
MFA_ADAPTER = "dashboard.accounts.security.SecondFactorAdapter"
MFA_TOTP_ISSUER = "Greenroom"
MFA_TOTP_TOLERANCE = 1
# Our own views check both of these, in `dashboard/accounts/`.
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_REAUTHENTICATION_REQUIRED = False
PASSWORD_RESET_TIMEOUT = 3600
