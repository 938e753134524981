"""Reads where the server keeps its data, what it may reach, its limits and its keys."""

import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from config.generated import generated_secret
from config.settings.reading import read_number, read_text
from engine.outbound.addresses import AllowList
from engine.outbound.proxy import Proxy

BASE_DIR = Path(__file__).resolve().parents[2]
_default_data = BASE_DIR / "data" if (BASE_DIR / "manage.py").exists() else "greenroom-data"
DATA_DIR = Path(read_text("GREENROOM_DATA_DIR") or _default_data).resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

DATABASE_URL = read_text("DATABASE_URL")
REDIS_URL = read_text("REDIS_URL")
if bool(DATABASE_URL) != bool(REDIS_URL):
    raise ImproperlyConfigured(
        "Set both DATABASE_URL and REDIS_URL to use PostgreSQL and Redis, or neither to use the "
        f"embedded database. {'REDIS_URL' if DATABASE_URL else 'DATABASE_URL'} is not set."
    )
EMBEDDED = not DATABASE_URL
if REDIS_URL.lower().startswith("rediss:") and "ssl_cert_reqs=" not in REDIS_URL:
    # Celery accepts any certificate unless the URL says otherwise.
    REDIS_URL += f"{'&' if '?' in REDIS_URL else '?'}ssl_cert_reqs=required"

PUBLIC_URL = read_text("GREENROOM_PUBLIC_URL").rstrip("/")
if PUBLIC_URL and not re.match(r"https?://[^/]", PUBLIC_URL):
    raise ImproperlyConfigured("GREENROOM_PUBLIC_URL must start with https:// or http://.")
# A private server turns this off, since it ends before anyone could follow a link.
LINKS_TO_PAGES = True
WORKER_CONCURRENCY = read_number("GREENROOM_WORKER_CONCURRENCY", 200)
LEASE_SECONDS = read_number("GREENROOM_LEASE_SECONDS", 30)
SHUTDOWN_SECONDS = read_number("GREENROOM_SHUTDOWN_SECONDS", 20, least=0)
WEB_THREADS = read_number("GREENROOM_WEB_THREADS", 8)
API_REQUESTS_PER_MINUTE = read_number("GREENROOM_API_REQUESTS_PER_MINUTE", 12_000, least=0)
RETENTION_DAYS = read_number("GREENROOM_RETENTION_DAYS", 0, least=0)
METRICS_TOKEN = read_text("GREENROOM_METRICS_TOKEN")

ALLOW_OUTBOUND = read_text("GREENROOM_ALLOW_OUTBOUND")
try:
    AllowList.parse(ALLOW_OUTBOUND)
except ValueError as error:
    raise ImproperlyConfigured(f"GREENROOM_ALLOW_OUTBOUND: {error}") from None
OUTBOUND_PROXY = read_text("GREENROOM_OUTBOUND_PROXY")
try:
    Proxy.parse(OUTBOUND_PROXY)
except ValueError as error:
    raise ImproperlyConfigured(f"GREENROOM_OUTBOUND_PROXY: {error}") from None

SECRET_KEY = read_text("GREENROOM_SECRET_KEY") or generated_secret(DATA_DIR / "secret-key", 48)
ENCRYPTION_KEYS = (
    read_text("GREENROOM_ENCRYPTION_KEYS") or generated_secret(DATA_DIR / "encryption-keys", 32)
).split(",")
if not all(re.fullmatch(r"\s*[\w+/-]{43}=\s*", key, re.ASCII) for key in ENCRYPTION_KEYS):
    raise ImproperlyConfigured(
        "GREENROOM_ENCRYPTION_KEYS must hold keys of 32 bytes in base64, between commas. "
        "Make one with: openssl rand -base64 32"
    )
