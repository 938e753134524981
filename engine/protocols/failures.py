"""Explains a provider's failure to the user, and decides whether and when to try again."""

import random
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from engine import limits
from engine.errors import RunError
from engine.formats.html_text import readable_text
from engine.formats.json_text import read_json
from engine.outbound import Response
from engine.pacing import hints
from engine.scrubbing import scrub

_QUOTED_CHARACTERS = 500
_ADVICE = {
    401: "Check its API key.",
    402: "The account has no credit left.",
    404: "Check the model's name and the base URL, which usually ends in /v1.",
}
_DAILY_QUOTA = "Its quota for the day is used up."
_SPENDING_CAP = "The account has reached a spending limit that is set at the provider."
_TOO_LARGE = "The request alone exceeds the rate limit, so shorten it or lower max_tokens."

# An error within a 200 has no status, so its type or code stands for one.
_STATUS_MEANT = {
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"), 429),
    **dict.fromkeys(("too_many_requests", "rate_limited"), 429),
    **dict.fromkeys(("server_error", "api_error", "internal_server_error", "INTERNAL"), 500),
    **dict.fromkeys(("overloaded_error", "server_is_overloaded", "UNAVAILABLE"), 503),
    **dict.fromkeys(("service_unavailable", "service_unavailable_error", "timeout_error"), 503),
}
_BAD_KEY = {"API_KEY_INVALID", "API_KEY_EXPIRED", "invalid_api_key", "authentication_error"}
_NO_CREDIT = {"insufficient_quota", "credit_balance_exhausted", "billing_error"}
_CAP_CODES = (
    *("spend_limit_exceeded", "spend_limit_reached"),
    *("organization_usage_limit_exceeded", "billing_hard_limit_reached"),
)
# Anthropic may give these causes no code of their own, in a 400 or in an ordinary 429.
_NO_CREDIT_WORDS = re.compile(r"\bYour credit balance is too low")
_CAP_WORDS = re.compile(
    r"\bYou have reached your (specified (\w+ )?)?API usage limits"
    r"|\bwould exceed your \w+'s monthly spend limit"
)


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
        self.rate_limited = False  # Waiting for the provider's rate limit will help.
        self.bad_tool_call = False  # The provider refused a tool call that the model wrote.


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
    error.status = response.status
    if (stated := hints.retry_after(response.headers)) is not None:
        error.retry_after = stated
    if error.rate_limited and error.retry_after is None:
        error.retry_after = hints.time_to_reset(hints.quotas_in(response.headers))
    if (should_retry := response.headers.get("x-should-retry")) in ("true", "false"):
        error.transient = should_retry == "true" and not error.lasting
        error.rate_limited &= error.transient
    return error


def error_in_reply(body: Any, confidential: Sequence[str]) -> ProviderError:
    """Make the error for a 200 that holds an error, whose code may be the status that was meant."""
    error = _error_object(body)
    code = str(error.get("code"))
    named = (_STATUS_MEANT[label] for label in _labels(error) if label in _STATUS_MEANT)
    meant = int(code) if len(code) == 3 and code.isdecimal() else next(named, 0)
    return _classify("It sent an error in place of a reply", meant, body, confidential)


def _classify(opening: str, status: int, body: Any, confidential: Sequence[str]) -> ProviderError:
    error, cause = _error_object(body), _upstream_cause(body)
    words = f"{_words(body).rstrip('.')}: {_words(cause)}" if cause else _words(body)
    said = excerpt(words, confidential)
    # The key and the credit behind a gateway's upstream are not the user's, so they stop no suite.
    lasting = _lasting_cause(status, error, said if cause is None else "")
    too_large = status == 429 and "request too large" in said.lower()
    advice = lasting or (_TOO_LARGE if too_large else _ADVICE.get(status, ""))
    message = f"{opening}: {said}" if said else opening
    failure = ProviderError(
        f"{message.rstrip('.')}. {advice}".rstrip(),
        transient=(status in (408, 409, 429) or status >= 500) and not lasting and not too_large,
        lasting=bool(lasting),
        filtered=any(
            each.get("code") in ("content_filter", "content_policy_violation")
            for each in (error, _error_object(cause))
        ),
    )
    failure.rate_limited = failure.transient and status == 429
    for each in (error, _error_object(cause)):
        if "tool_use_failed" in _labels(each):
            failure.bad_tool_call = True
            if written := each.get("failed_generation"):
                quoted = excerpt(f"The model wrote: {written}", confidential)
                failure.args = (f"{failure} {quoted}",)
    if failure.transient:
        details = _details(error) + _details(_error_object(cause))
        delays = (hints.duration(str(detail.get("retryDelay"))) for detail in details)
        failure.retry_after = next(filter(None, delays), None) or hints.advised_wait(said)
    return failure


def _lasting_cause(status: int, error: dict[str, Any], said: str) -> str:
    """Return advice if every other call to the provider will be refused too, and else nothing."""
    labels = _labels(error)
    if status == 401 or _BAD_KEY.intersection(labels):
        return _ADVICE[401]
    if any(label.endswith(_CAP_CODES) for label in labels) or _CAP_WORDS.search(said):
        return _SPENDING_CAP
    if status == 402 or _NO_CREDIT.intersection(labels) or _NO_CREDIT_WORDS.search(said):
        return _ADVICE[402]
    broken = (each for detail in _details(error) for each in _objects(detail.get("violations")))
    return _DAILY_QUOTA if any("PerDay" in str(each.get("quotaId")) for each in broken) else ""


def _labels(error: dict[str, Any]) -> list[str]:
    """List the words by which vendors name an error's kind."""
    labels = [error.get(key) for key in ("code", "type", "status")]
    labels += [detail.get(key) for detail in _details(error) for key in ("reason", "error_code")]
    return [label for label in labels if isinstance(label, str)]


def _details(error: dict[str, Any]) -> list[dict[str, Any]]:
    return _objects(error.get("details"))


def _objects(value: Any) -> list[dict[str, Any]]:
    listed = value[:20] if isinstance(value, list) else [value]
    return [each for each in listed if isinstance(each, dict)]


def _upstream_cause(body: Any) -> Any:
    """Return the error of the server behind a gateway, which OpenRouter puts in `metadata.raw`."""
    metadata = _error_object(body).get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    with suppress(ValueError):
        return read_json(raw) if isinstance(raw, str) else raw
    return raw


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


def pause_after(error: RunError, attempts: int) -> float:
    """Return the seconds that the server asked for, or a doubling pause that spreads runs apart."""
    if isinstance(error, ProviderError) and error.retry_after is not None:
        return min(error.retry_after, limits.RETRY_WAIT_SECONDS)
    return min(0.5 * 2.0 ** (attempts - 1), 8) * random.uniform(0.5, 1)
