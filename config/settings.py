"""Everything an operator can set comes from the environment; see `docs/settings.md`."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from config.generated import generated_secret
from config.single_sign_on import read_provider
from engine import limits
from engine.outbound.addresses import AllowList
from engine.outbound.proxy import Proxy

env = environ.Env()
BASE_DIR = Path(__file__).resolve().parent.parent


def _text(name: str) -> str:
    """Read a variable as it is. `env.str` would take a value that starts with `$` for a name."""
    return os.environ.get(name, "")


def _number(name: str, default: int, *, least: int = 1) -> int:
    text = _text(name) or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ImproperlyConfigured(f"{name} must be a whole number, {least} or more.")
    return int(text)


def _choice(name: str, default: str, *others: str) -> str:
    text = _text(name).lower() or default
    if text not in (default, *others):
        raise ImproperlyConfigured(
            f"{name} must be one of: {', '.join(sorted({default, *others}))}."
        )
    return text


# Greenroom's own

_default_data = BASE_DIR / "data" if (BASE_DIR / "manage.py").exists() else "greenroom-data"
DATA_DIR = Path(_text("GREENROOM_DATA_DIR") or _default_data).resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

DATABASE_URL = _text("DATABASE_URL")
REDIS_URL = _text("REDIS_URL")
if bool(DATABASE_URL) != bool(REDIS_URL):
    raise ImproperlyConfigured(
        "Set both DATABASE_URL and REDIS_URL to use PostgreSQL and Redis, or neither to use the "
        f"embedded database. {'REDIS_URL' if DATABASE_URL else 'DATABASE_URL'} is not set."
    )
EMBEDDED = not DATABASE_URL
if REDIS_URL.lower().startswith("rediss:") and "ssl_cert_reqs=" not in REDIS_URL:
    # Celery accepts any certificate unless the URL says otherwise.
    REDIS_URL += f"{'&' if '?' in REDIS_URL else '?'}ssl_cert_reqs=required"

PUBLIC_URL = _text("GREENROOM_PUBLIC_URL").rstrip("/")
if PUBLIC_URL and not re.match(r"https?://[^/]", PUBLIC_URL):
    raise ImproperlyConfigured("GREENROOM_PUBLIC_URL must start with https:// or http://.")
# A private server turns this off, since it ends before anyone could follow a link.
LINKS_TO_PAGES = True
WORKER_CONCURRENCY = _number("GREENROOM_WORKER_CONCURRENCY", 200)
LEASE_SECONDS = _number("GREENROOM_LEASE_SECONDS", 30)
SHUTDOWN_SECONDS = _number("GREENROOM_SHUTDOWN_SECONDS", 20, least=0)
WEB_THREADS = _number("GREENROOM_WEB_THREADS", 8)
API_REQUESTS_PER_MINUTE = _number("GREENROOM_API_REQUESTS_PER_MINUTE", 12_000, least=0)
RETENTION_DAYS = _number("GREENROOM_RETENTION_DAYS", 0, least=0)
METRICS_TOKEN = _text("GREENROOM_METRICS_TOKEN")

ALLOW_OUTBOUND = _text("GREENROOM_ALLOW_OUTBOUND")
try:
    AllowList.parse(ALLOW_OUTBOUND)
except ValueError as error:
    raise ImproperlyConfigured(f"GREENROOM_ALLOW_OUTBOUND: {error}") from None
OUTBOUND_PROXY = _text("GREENROOM_OUTBOUND_PROXY")
try:
    Proxy.parse(OUTBOUND_PROXY)
except ValueError as error:
    raise ImproperlyConfigured(f"GREENROOM_OUTBOUND_PROXY: {error}") from None

SECRET_KEY = _text("GREENROOM_SECRET_KEY") or generated_secret(DATA_DIR / "secret-key", 48)
ENCRYPTION_KEYS = (
    _text("GREENROOM_ENCRYPTION_KEYS") or generated_secret(DATA_DIR / "encryption-keys", 32)
).split(",")
if not all(re.fullmatch(r"\s*[\w+/-]{43}=\s*", key, re.ASCII) for key in ENCRYPTION_KEYS):
    raise ImproperlyConfigured(
        "GREENROOM_ENCRYPTION_KEYS must hold keys of 32 bytes in base64, between commas. "
        "Make one with: openssl rand -base64 32"
    )

# Storage

DATABASES: dict[str, dict[str, Any]]
if EMBEDDED:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / "greenroom.sqlite3",
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            },
        }
    }
else:
    DATABASES = {"default": env.db_url("DATABASE_URL")}
    if "postgresql" not in DATABASES["default"]["ENGINE"]:
        raise ImproperlyConfigured("DATABASE_URL must start with postgres://.")
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
    # A cursor that outlives its transaction is lost behind a pooler such as PgBouncer.
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
# Database work runs on a fixed set of threads, each of which keeps its connection.
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = DATA_DIR / "uploads"
STORAGES = {
    # A file's name is its digest, so writing it twice changes nothing.
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"allow_overwrite": True},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.JSON_REQUEST_BYTES

# Django

INSTALLED_APPS = [
    "dashboard",  # First, so that its templates replace allauth's.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "workspaces",
    "assistants",
    "webhooks",
    "testcases",
    "runs",
    "releases",
    "experiments",
    "traces",
    "schedules",
    "operations",
    "workers",
    "api",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.addresses.WorkspacePrefixMiddleware",
    "dashboard.submissions.ActOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "csp.middleware.CSPMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.navigation.frame",
            ],
            "builtins": [
                "django.templatetags.static",
                "dashboard.templatetags.figures",
                "dashboard.templatetags.parts",
            ],
        },
    }
]
ROOT_URLCONF = "config.urls"
AUTH_USER_MODEL = "workspaces.User"
TIME_ZONE = "UTC"
USE_I18N = False

_format = _choice("GREENROOM_LOG_FORMAT", "plain" if EMBEDDED else "json", "plain", "json")
_level = _choice("GREENROOM_LOG_LEVEL", "warning" if EMBEDDED else "info", "info", "warning")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"},
        "json": {"()": "config.logs.JsonLines"},
    },
    "filters": {"without_path": {"()": "config.logs.WithoutPath"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": _format,
            "filters": ["without_path"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{name: {"level": _level.upper()} for name in ("config", "operations", "runs", "workers")},
    },
}

# Behind a proxy that ends TLS

_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = [_public.hostname, "localhost", "127.0.0.1", "[::1]"] if PUBLIC_URL else ["*"]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# The dashboard

SIGNUP = _choice("GREENROOM_SIGNUP", "false", "true", "0", "1") in ("true", "1")
OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET = read_provider(os.environ)
PASSWORDS = _choice("GREENROOM_PASSWORDS", "true", "false", "0", "1") in ("true", "1")
if not PASSWORDS and not OIDC_ISSUER:
    raise ImproperlyConfigured(
        "GREENROOM_PASSWORDS=false needs GREENROOM_OIDC_ISSUER, or nobody could log in."
    )
ALLAUTH_TRUSTED_PROXY_COUNT = _number("GREENROOM_PROXIES", 0, least=0)
MAIL_URL = _text("GREENROOM_MAIL_URL")
if MAIL_URL:
    if not PUBLIC_URL:
        raise ImproperlyConfigured("GREENROOM_MAIL_URL needs GREENROOM_PUBLIC_URL, for its links.")
    globals().update(env.email_url("GREENROOM_MAIL_URL"))
DEFAULT_FROM_EMAIL = _text("GREENROOM_MAIL_FROM") or f"greenroom@{_public.hostname}"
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
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "dashboard_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
CSRF_FAILURE_VIEW = "dashboard.views.form_expired"
DATA_UPLOAD_MAX_NUMBER_FIELDS = limits.FORM_FIELDS
CONTENT_SECURITY_POLICY = {
    "EXCLUDE_URL_PREFIXES": ["/api/"],
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "media-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    },
}

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["api.auth.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["api.auth.HasScope"],
    "DEFAULT_THROTTLE_CLASSES": ["api.throttle.WorkspaceRate"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "api.negotiation.FirstChoice",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "api.errors.handle",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Greenroom",
    "DESCRIPTION": "Store assistants and their cases, run them, and publish what passed.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "POSTPROCESSING_HOOKS": [],
}
