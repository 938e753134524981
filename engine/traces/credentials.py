"""Recognises the request headers and keys that instrumentations record by the way."""

import re
from functools import lru_cache
from typing import Any

from engine.grading.checks.running import REDACTED

_HEADER_ATTRIBUTE = re.compile(
    r"headers(\.|$)|(request|response)[._]header[._]|^rpc\..*\.metadata\."
    r"|(password|connection_string)$",
    re.IGNORECASE,
)
_SECRET = (
    r"(?:api[-_]?key|authorization|cookies?|client[-_]?secret|secret[-_]?(?:access[-_]?)?key"
    r"|subscription[-_]key|(?:access|auth|bearer|session|refresh|azure_ad|api)[-_]?token)"
)
_SECRET_NAME = re.compile(rf"{_SECRET}$", re.IGNORECASE)
# This finds them in JSON that was cut off, and in Python's way of printing a dict or a call.
_WRITTEN_OUT = re.compile(
    rf"""(headers(?:\\*+["']\s*+:|=)\s*+(?:\w++\()?\{{)[^}}]*+"""
    rf"""|({_SECRET}(?:\\*+["']\s*+:\s*+|=)\\*+["'])[^"'\\]*+""",
    re.IGNORECASE,
)
_HEADER_VALUE = re.compile(r"^(bearer|basic|token) |=|[\w-]{24}", re.IGNORECASE)
_USER_IN_URL = re.compile(r"""(?<=://)[^\s/?#"'\\]+@""")
_KEY_IN_URL = re.compile(rf"""((?:^|[?&])(?:key|token|{_SECRET})=)[^\s&#"'\\]++""", re.IGNORECASE)
_SIGNS = ("headers", "key", "authorization", "cookie", "secret", "token", "://")


@lru_cache(maxsize=4096)
def _is_credential(name: str) -> bool:
    return bool(_HEADER_ATTRIBUTE.search(name) or _SECRET_NAME.search(name))


def is_credential_attribute(name: str) -> bool:
    # Only short names are remembered, so that the cache stays small.
    return _is_credential(name) if len(name) < 200 else _is_credential.__wrapped__(name)


def may_be_credential(name: str) -> bool:
    """Rule out most fields of a nested value by their names alone."""
    return is_credential_attribute(name[-40:])


def is_headers(name: str, value: Any) -> bool:
    """Tell a request's headers from a table's, and from the schema of a parameter of that name."""
    if not name.lower().endswith("headers"):
        return False
    if isinstance(value, dict):
        return value.get("type") not in ("object", "array", "string") and not value.keys() & {
            "anyOf",
            "$ref",
        }
    if isinstance(value, list):
        return any(not isinstance(item, str) or ": " in item for item in value)
    return isinstance(value, str) and ":" in value


def is_secret(name: str, value: Any) -> bool:
    if not isinstance(value, str) or not value or not _SECRET_NAME.search(name[-40:]):
        return False
    # A payment has an authorization and a shop sells cookies, so for these the value decides.
    is_ordinary_word = name.lower() in ("authorization", "cookie", "cookies")
    return not is_ordinary_word or bool(_HEADER_VALUE.search(value))


def may_hold_credentials(text: str) -> bool:
    """Rule most texts out quickly, so that they need not be parsed."""
    lower = text.lower()
    return any(sign in lower for sign in _SIGNS)


def without_credentials(text: str) -> str:
    """Blank the credentials in a text that is not JSON."""
    if "://" in text:
        text = _USER_IN_URL.sub("", text)
    text = _KEY_IN_URL.sub(rf"\1{REDACTED}", text)
    return _WRITTEN_OUT.sub(rf"\1\2{REDACTED}", text)
