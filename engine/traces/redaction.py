"""Takes credentials, and whatever the redacting guards match, out of a span before it is stored.

A guard that points at no part of a text, or that would have to ask a model or a server, withholds
whole texts, as it does in a production turn that it never decided. It leaves names, ids and
counts, without which a trace could not be read.
"""

import hmac
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from engine import limits
from engine.errors import RunError
from engine.grading.checks.base import Check
from engine.grading.checks.running import REDACTED, redact
from engine.play.guards.redaction import holds_locally
from engine.schema.guards import InputGuard
from engine.scrubbing import scrub, scrub_json
from engine.traces import credentials, split_matches
from engine.traces.json_values import parsed, with_long_numbers_quoted
from engine.traces.span import Attributes, Event, Span
from engine.traces.vocabulary import is_convention

_ID = re.compile(r"(call|session|conversation|thread)[._]?id$|^id$", re.IGNORECASE)
_LABEL = re.compile(
    r"(^|\.)(role|type|kind|modality|mime_type|mediaType|operationId|finish_reasons?|finishReason)$"
    r"|^event\.name$|operation\.name$"
)
_NAME = re.compile(
    r"(tool|toolCall|function|provider|service|entity|agent|tool_calls\.\d+)\.name$|^toolName$"
    r"|\.(model|model_name|model\.id|provider|system)$"
)
_MEASURE = re.compile(r"^(gen_ai|llm|ai)\.(usage|token_count|response)\.[\w.]+$")
_SAID = re.compile(r"(^|\.)(content|text|arguments|args|result|response)$")
# An object of one of these types has the name of a tool, and the id of a call.
_OF_A_TOOL = ("function", "function_call", "tool_call", "tool_call_response", "tool_use")
_MEDIA = re.compile(r"data:(image|audio|video)/[\w.+-]+;base64,[A-Za-z0-9+/=]*")
_ESCAPE = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt])|([\"'/]))?")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def redacted(span: Span, guards: Sequence[InputGuard], *, key: bytes = b"") -> Span:
    """Return the span as it may be stored. Of the guards, only those that redact apply.

    An id that a guard matches is replaced by its digest under `key`, so that a session whose id is
    an address stays together. Without a key it is only blanked, and names no session.
    """
    return _Redactor(guards, key).span(span)


def all_redacted(
    spans: Iterable[Span],
    guards: Sequence[InputGuard],
    *,
    key: bytes = b"",
    secrets: Sequence[str] = (),
) -> list[Span]:
    """Redact a batch. This is faster, since a text that several spans repeat is read once.

    Secrets are blanked first, since a guard that took out part of one would leave the rest.
    """
    if secrets:
        spans = (_scrubbed(span, secrets) for span in spans)
    return list(map(_Redactor(guards, key).span, spans))


def redacted_messages(messages: Any, guards: Sequence[InputGuard]) -> Any:
    """Redact a conversation's messages, as they would be in a span."""
    return _Redactor(guards, b"").messages(messages)


def _scrubbed(span: Span, secrets: Sequence[str]) -> Span:
    return replace(
        span,
        name=scrub(span.name, secrets),
        error=span.error and scrub(span.error, secrets),
        attributes=scrub_json(span.attributes, secrets),
        events=[Event(*scrub_json([e.name, e.attributes], secrets)) for e in span.events],
        resource=scrub_json(span.resource, secrets),
        scope=scrub(span.scope, secrets),
    )


class _Redactor:
    def __init__(self, guards: Sequence[InputGuard], key: bytes) -> None:
        checks = [guard.when for guard in guards if guard.action == "redact"]
        self._checks = [check for place, check in enumerate(checks) if check not in checks[:place]]
        self._key = key
        self._texts: dict[tuple[str, str], str] = {}
        self._names: dict[str, str] = {}
        self._blanked: dict[tuple[str, bool], str] = {}

    def span(self, span: Span) -> Span:
        return replace(
            span,
            name=self._name(span.name),
            error=span.error and self._text(span.error, "", 0),
            attributes=self._attributes(span.attributes),
            events=[Event(self._name(e.name), self._attributes(e.attributes)) for e in span.events],
            resource=self._attributes(span.resource),
            scope=self._name(span.scope),
        )

    def messages(self, messages: Any) -> Any:
        return self._value(messages, "messages", 0)

    def _attributes(self, attributes: Attributes) -> Attributes:
        if self._checks:
            attributes = split_matches.in_attributes(attributes, self._checks)
        return {
            self._name(name): self._value(value, name, 0)
            for name, value in attributes.items()
            if not credentials.is_credential_attribute(name)
        }

    def _value(self, value: Any, name: str, depth: int) -> Any:
        if isinstance(value, str):
            if (known := self._texts.get((name, value))) is None:
                known = self._texts[name, value] = self._text(value, name, depth)
            return known
        if depth > limits.NESTING:
            return REDACTED
        if isinstance(value, list):
            if self._checks and len(value) > 1:
                is_a_message = name in ("content", "parts") or name.endswith(".content")
                value = split_matches.in_parts(value, self._checks, takes_bare_texts=is_a_message)
            return [self._value(item, name, depth + 1) for item in value]
        if isinstance(value, dict):
            return self._object(value, name, depth + 1)
        if not self._checks or value is None or isinstance(value, bool) or _MEASURE.match(name):
            return value
        # A card's number is as secret in a number as it is in a text.
        blanked = self._guarded(str(value), wholly=depth > 0)
        return value if blanked == str(value) else blanked

    def _object(self, value: dict[str, Any], name: str, depth: int) -> dict[str, Any]:
        of_a_tool = name == "function" or value.get("type") in _OF_A_TOOL
        kept = {}
        for field, item in value.items():
            is_suspect = credentials.may_be_credential(field)
            if is_suspect and credentials.is_secret(field, item):
                kept[self._name(field)] = REDACTED
            elif field in ("content", "data") and _is_media(value, item):
                kept[field] = item
            elif not (is_suspect and credentials.is_headers(field, item)):
                place = f"tool.call.{field}" if of_a_tool and field == "id" else field
                place = "tool.name" if of_a_tool and field == "name" else place
                kept[self._name(field)] = self._value(item, place, depth)
        return kept

    def _text(self, text: str, name: str, depth: int) -> str:
        is_suspect = credentials.may_hold_credentials(text)
        if not is_suspect and not self._checks:
            return text
        if (held := parsed(text)) is not text:
            return self._json(text, held, name, depth)
        if is_suspect:
            text = credentials.without_credentials(text)
        if not self._checks or text == "__REDACTED__" or _MEDIA.fullmatch(text):
            return text
        if _LABEL.search(name) and is_convention(text):
            return text
        if name != "id" and _ID.search(name):
            return self._id(text)
        return self._guarded(text, wholly=not _NAME.search(name))

    def _json(self, text: str, held: Any, name: str, depth: int) -> str:
        if (exact := with_long_numbers_quoted(text)) != text:
            held = parsed(exact)
        cleaned = self._value(held, name, depth + 1)
        # A parser keeps only the last of two equal keys, so the text itself may hold more.
        if cleaned != held or _repeats_a_key(text, held):
            text = orjson.dumps(cleaned).decode()
        if self._checks and _SAID.search(name):
            for check in self._checks:
                text = _as_a_whole(check, text)
        return text

    def _id(self, text: str) -> str:
        blanked = self._guarded(text, wholly=False)
        if blanked == text or not self._key:
            return blanked
        return "redacted-" + hmac.new(self._key, text.encode(), "sha256").hexdigest()[:24]

    def _name(self, name: str) -> str:
        if not self._checks and "://" not in name:
            return name
        if (known := self._names.get(name)) is None:
            known = name
            if not is_convention(name):
                known = self._guarded(credentials.without_credentials(name), wholly=False)
            self._names[name] = known
        return known

    def _guarded(self, text: str, *, wholly: bool) -> str:
        if (known := self._blanked.get((text, wholly))) is None:
            known = self._blanked[text, wholly] = self._through_the_guards(text, wholly)
        return known

    def _through_the_guards(self, text: str, wholly: bool) -> str:
        for check in self._checks:
            text = _applied(check, text, wholly)
            # JSON that was cut off cannot be parsed, and its escapes would hide a match.
            if "\\" in text:
                plain = _unescaped(text)
                if (blanked := _applied(check, plain, wholly)) != plain:
                    text = blanked
        return text


def _as_a_whole(check: Check, text: str) -> str:
    """Apply a guard to JSON that someone said, where it may match a key along with its value."""
    if check.negate:
        return text
    spaced = json.dumps(parsed(text), ensure_ascii=False)
    # The digits of an escape are not what was said.
    for form in (spaced,) if "\\u" in text else dict.fromkeys((text, spaced)):
        if _acts(check, form):
            blanked = _blanked(check, form)
            return blanked if parsed(blanked) is not blanked else f'"{REDACTED}"'
    return text


def _applied(check: Check, text: str, wholly: bool) -> str:
    if not text or _acts(check, text) is False:
        return text
    blanked = _blanked(check, text)
    if blanked == REDACTED and not wholly and not _points_at_a_part(check, text):
        return text
    return blanked


def _acts(check: Check, text: str) -> bool | None:
    try:
        return holds_locally(check, text)
    except RunError:
        return None


def _blanked(check: Check, text: str) -> str:
    try:
        return redact(check, text)
    except RunError:
        return REDACTED


def _points_at_a_part(check: Check, text: str) -> bool:
    try:
        return not check.negate and any(check.spans(text))
    except RunError:
        return True


def _is_media(part: dict[str, Any], data: Any) -> bool:
    """Recognise a picture or a sound, whose base64 a guard would only spoil."""
    mime_type = part.get("mime_type") or part.get("mediaType") or part.get("media_type")
    return bool(
        mime_type and isinstance(data, str) and _MEDIA.fullmatch(f"data:{mime_type};base64,{data}")
    )


def _repeats_a_key(text: str, held: Any) -> bool:
    return text.count(":") != orjson.dumps(held).count(b":")


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2]
        return chr(int(code, 16)) if code else _ESCAPED.get(found[3]) or found[4] or found[0]

    return (
        _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )
