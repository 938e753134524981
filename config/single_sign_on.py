"""Reads the settings of the OpenID provider, and refuses half of them."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

_NAMES = ("GREENROOM_OIDC_ISSUER", "GREENROOM_OIDC_CLIENT_ID", "GREENROOM_OIDC_CLIENT_SECRET")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def read_provider(environ: Mapping[str, str]) -> tuple[str, str, str]:
    """Return the issuer, the client's id and its secret, which are all empty or all set."""
    issuer, client_id, secret = values = [environ.get(name, "").strip() for name in _NAMES]
    if any(values) and not all(values):
        missing = [name for name, value in zip(_NAMES, values, strict=True) if not value]
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer = issuer.removesuffix("/.well-known/openid-configuration")
    if issuer and not _is_secure(issuer):
        raise ImproperlyConfigured(
            "GREENROOM_OIDC_ISSUER must be an https:// URL with no login or query. "
            "Only a provider on loopback may use http://."
        )
    return issuer, client_id, secret


def _is_secure(issuer: str) -> bool:
    """An ID token is trusted because it comes straight from the issuer, which takes TLS."""
    with suppress(ValueError):
        url = urlsplit(issuer)
        if url.hostname and url.port != 0 and not set(issuer) & set("@?#*, "):
            return url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
    return False
