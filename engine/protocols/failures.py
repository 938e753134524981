"""Explains a provider's failure to the user, and decides whether and when to try again."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from engine import limits
from engine.errors import RunError
from engine.formats.html_text import readable_text
from engine.formats.json_text import read_json
from engine.outbound import Response
from engine.scrubbing import scrub

_QUOTED_CHARACTERS = 500
_ADVICE = {
    401: "Check its API key.",
    402: "The account has no credit left.",
    404: "Check the model's name and the base URL, which usually ends in /v1.",
}


class ProviderError(RunError):
    """A server answered, but not with a model's reply."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        transient: bool = False,
        lasting: bool = False,
        filtered: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient  # Trying again may help.
        self.lasting = lasting  # Every other call to this provider will fail too.
        self.filtered = filtered  # The provider's content filter refused the request.
        self.retry_after = retry_after


def refusal(response: Response, confidential: Sequence[str]) -> ProviderError:
    """Make the error for an answer whose status is not 2xx."""
    if response.status < 400:
        return ProviderError(
            f"It answered {response.status}, a redirect. Redirects are not followed, so that the "
            "key goes nowhere else. Use the final address as the base URL.",
            status=response.status,
        )
    try:
        body = read_json(response.text)
    except ValueError:
        body = response.text
    error = _classify(f"It answered {response.status}", response.status, body, confidential)
    error.status, error.retry_after = response.status, _retry_after(response.headers)
    return error


def error_in_reply(body: Any, confidential: Sequence[str]) -> ProviderError:
    """Make the error for a 200 that holds an error, whose code may be the status that was meant."""
    code = str(_error_object(body).get("code"))
    meant = int(code) if len(code) == 3 and code.isdecimal() else 0
    return _classify("It sent an error in place of a reply", meant, body, confidential)


def _classify(opening: str, status: int, body: Any, confidential: Sequence[str]) -> ProviderError:
    error = _error_object(body)
    if "insufficient_quota" in (error.get("type"), error.get("code")):
        status = 402
    said = excerpt(_words(body), confidential)
    message = f"{opening}: {said}" if said else opening
    return ProviderError(
        f"{message.rstrip('.')}. {_ADVICE.get(status, '')}".rstrip(),
        transient=status in (408, 409, 429) or status >= 500,
        lasting=status in (401, 402),
        filtered=error.get("code") in ("content_filter", "content_policy_violation"),
    )


def _error_object(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {}
    return body["error"] if isinstance(body.get("error"), dict) else body


def _words(body: Any) -> str:
    if isinstance(body, list):
        return "; ".join(map(_words, body[:5]))
    if not isinstance(body, dict):
        return "" if body is None else str(body)
    for key in ("error", "message", "detail", "msg"):
        if body.get(key):
            return f"{body['loc']}: {body[key]}" if "loc" in body else _words(body[key])
    return str(body) if body else ""


def excerpt(text: str, confidential: Sequence[str]) -> str:
    """Put a server's words on one line. Secrets are blanked first, as the cut could split one."""
    text = scrub(text, confidential)[:50_000]
    if text.lstrip().startswith("<"):
        text = scrub(readable_text(text), confidential)
    line = " ".join(text.replace("\0", " ").split())
    return line if len(line) <= _QUOTED_CHARACTERS else line[:_QUOTED_CHARACTERS] + "…"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("Retry-After", "")):
            return max(0, mktime_tz(date) - time.time())
    return None


def pause_after(error: RunError, attempts: int) -> float:
    """Return the seconds that the server asked for, or a doubling pause that spreads runs apart."""
    if isinstance(error, ProviderError) and error.retry_after is not None:
        return min(error.retry_after, limits.RETRY_WAIT_SECONDS)
    return min(0.5 * 2.0 ** (attempts - 1), 8) * random.uniform(0.5, 1)
