"""Lists the apps, the middleware and the templates."""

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
