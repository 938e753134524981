"""What all answers share: a JSON object that may be an error, and a count of tokens."""

from collections.abc import Sequence
from typing import Any

from engine.formats.json_text import read_json
from engine.model.answer import Tokens
from engine.model.failures import ProviderError, error_in_reply, excerpt

_MOST_TOKENS = 10**9


def read_object(data: bytes, confidential: Sequence[str]) -> dict[str, Any]:
    text = data.decode(errors="replace")
    try:
        body = read_json(text)
    except ValueError:
        said = excerpt(text, confidential) or "(nothing)"
        raise ProviderError(f"Its answer is not valid JSON: {said}") from None
    if type(body) is not dict or body.get("error") or body.get("object") == "error":
        raise error_in_reply(body, confidential)
    return body


def _count(holder: Any, name: str) -> int | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if type(value) is int and 0 <= value <= _MOST_TOKENS else None


def read_tokens(usage: Any) -> Tokens | None:
    given, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if given is None or written is None or given + written == 0:
        return None
    # Some servers count reasoning in the total alone, and bill it as output.
    written = max(written, (_count(usage, "total_tokens") or 0) - given)
    details = usage.get("prompt_tokens_details")
    cached = min(_count(details, "cached_tokens") or 0, given)
    return Tokens(given, written, cached, min(_count(details, "audio_tokens") or 0, given - cached))
