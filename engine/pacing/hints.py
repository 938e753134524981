"""Reads what a provider says about its rate limits, in headers and in the words of a refusal."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz

_PREFIXES = ("x-ratelimit-", "anthropic-ratelimit-")
_MOST_QUOTAS = 8
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,12})?)(ms|s|m|h)")
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,4}}")
_ADVISED_WAIT = re.compile(
    rf"(?:try again|retry) (?:in|after) (?:(?P<short>{_DURATION.pattern})\b"
    r"|(?P<number>\d{1,9}(?:\.\d{1,12})?) (?P<unit>second|minute|hour))"
)


@dataclass(frozen=True, slots=True)
class Quota:
    """Holds what the headers say of one limit. A provider may leave out any part."""

    limit: float | None = None
    remaining: float | None = None
    reset: float | None = None
    """The whole limit is available again after this many seconds."""


def quotas_in(headers: Mapping[str, str]) -> dict[str, Quota]:
    """Read the quotas by name, such as `requests` or `input-tokens`.

    OpenAI and Groq write `x-ratelimit-reset-tokens`, Anthropic writes
    `anthropic-ratelimit-tokens-reset`, and OpenRouter writes a bare `x-ratelimit-reset`.
    """
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for header, text in headers.items():
        if not header.lower().startswith(_PREFIXES):
            continue
        words = header.lower()[:100].split("-")[2:]
        for part in {"limit", "remaining", "reset"}.intersection(words):
            value = _seconds_until(text) if part == "reset" else _number(text)
            if value is not None:
                found["-".join(word for word in words if word != part) or "requests"][part] = value
    return {name: Quota(**parts) for name, parts in list(found.items())[:_MOST_QUOTAS]}


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        if (number := _number(headers.get(name, ""))) is not None:
            return number * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("Retry-After", "")):
            return max(0, mktime_tz(date) - time.time())
    return None


def advised_wait(message: str) -> float | None:
    """Read the seconds from words such as "Please try again in 1m2.5s"."""
    if not (found := _ADVISED_WAIT.search(message.lower())):
        return None
    if found["short"]:
        return duration(found["short"])
    return float(found["number"]) * _UNITS[found["unit"][0]]


def time_to_reset(quotas: Mapping[str, Quota]) -> float | None:
    """Return the seconds until the quota that most likely caused a refusal is reset."""
    resets = {name: quota.reset for name, quota in quotas.items() if quota.reset}
    if empty := [reset for name, reset in resets.items() if quotas[name].remaining == 0]:
        return max(empty)
    # A call can lack tokens while some remain, but it cannot lack requests while some remain.
    possible = [
        ("tokens" not in name, reset)
        for name, reset in resets.items()
        if quotas[name].remaining is None or ("tokens" in name and _is_low(quotas[name]))
    ]
    return min(possible)[1] if possible else None


def duration(text: str) -> float | None:
    """Read the seconds from a duration such as `14s`, `250ms` or `6m0s`."""
    if not _DURATION.fullmatch(text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def _is_low(quota: Quota) -> bool:
    return not quota.limit or (quota.remaining or 0) < quota.limit / 2


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text)) and 0 <= number < 1e15:
            return number
    return None


def _seconds_until(text: str) -> float | None:
    """Read a duration, a number of seconds, a Unix time in seconds or milliseconds, or a date."""
    if (number := _number(text)) is not None:
        moment = number / 1000 if number > 1e12 else number
        return max(0, moment - time.time()) if moment > 1e9 else number
    with suppress(ValueError, OverflowError):
        return max(0, datetime.fromisoformat(text).timestamp() - time.time())
    return duration(text)
