"""Reads what the answers of all protocols share: a JSON object, and counts of tokens."""

from collections.abc import Sequence
from typing import Any

from engine.formats.json_text import read_json
from engine.protocols.failures import ProviderError, error_in_reply, excerpt

_MOST_TOKENS = 10**9
_EVENT_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")
BOM = b"\xef\xbb\xbf"


def starts_a_stream(data: bytes | bytearray) -> bool:
    return data[:200].lstrip(BOM + b" \r\n").startswith(_EVENT_FIELDS)


def read_object(data: bytes, confidential: Sequence[str]) -> dict[str, Any]:
    """Parse an answer or an event, and raise `ProviderError` if it is unreadable or an error."""
    text = data.decode(errors="replace")
    try:
        body = read_json(text)
    except ValueError:
        said = excerpt(text, confidential) or "(nothing)"
        raise ProviderError(f"Its answer is not valid JSON: {said}") from None
    if type(body) is not dict or body.get("error") or body.get("object") == "error":
        raise error_in_reply(body, confidential)
    return body


def token_count(holder: Any, name: str) -> int | None:
    """Return the count under this name, or None if there is none that can be believed."""
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if type(value) is int and 0 <= value <= _MOST_TOKENS else None


def ended_early() -> ProviderError:
    return ProviderError("The stream ended before the reply was complete.", transient=True)
