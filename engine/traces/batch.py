"""Collects the spans of one request, under rules and limits that both encodings share."""

import math
import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

from engine import limits
from engine.traces.span import Attributes, Span

_KEPT_OF_A_RESOURCE = (
    *("service.name", "service.version", "deployment.environment.name"),
    *("deployment.environment", "telemetry.sdk.language", "session.id"),
)
_TRACE_ID = re.compile(r"(?!0{32})[0-9a-f]{32}")
_SPAN_ID = re.compile(r"(?!0{16})[0-9a-f]{16}")
# Databases hold times as signed 64-bit numbers.
_LAST_NS = 2**63 - 1
_SHORT_TEXT = 200
STATUS_ERROR = 2


class Undecodable(ValueError):
    """The body is not an OTLP request for traces. The message says why."""


class TooLarge(Undecodable):
    """The body holds more spans or values than one request may."""

    def __init__(self, limit: int, things: str) -> None:
        super().__init__(
            f"The request holds more than {limit:,} {things}. Send smaller batches, for example "
            "with OTEL_BSP_MAX_EXPORT_BATCH_SIZE=128."
        )


@dataclass(slots=True)
class Batch:
    spans: list[Span] = field(default_factory=list)
    rejected: int = 0
    reason: str = ""
    """This says why the first of the rejected spans was rejected."""
    _values: int = 0

    def count(self, values: int) -> None:
        """Count values before they are read, so that too many never take up memory."""
        self._values += values
        if self._values > limits.TRACE_REQUEST_VALUES:
            raise TooLarge(limits.TRACE_REQUEST_VALUES, "attributes and other values")

    def add(self, span: Span, *, failed: bool) -> None:
        if span.parent_id in ("", "0" * 16, span.span_id):
            span.parent_id = None
        if fault := _fault(span):
            self.reject(fault)
            return
        self._require_room()
        span.start_ns = span.start_ns or span.end_ns
        span.end_ns = max(span.start_ns, span.end_ns)
        span.scope = span.scope[:_SHORT_TEXT]
        span.error = (span.error or _exception_of(span)) if failed else None
        self.spans.append(span)

    def reject(self, reason: str) -> None:
        self._require_room()
        self.rejected += 1
        self.reason = self.reason or reason

    def _require_room(self) -> None:
        if len(self.spans) + self.rejected >= limits.TRACE_REQUEST_SPANS:
            raise TooLarge(limits.TRACE_REQUEST_SPANS, "spans")


def kept_of_resource(attributes: Attributes) -> Attributes:
    """Keep what names the sender. It is short, since every span of the resource repeats it."""
    found = ((key, attributes.get(key)) for key in _KEPT_OF_A_RESOURCE)
    return {key: text for key, text in found if isinstance(text, str) and len(text) <= _SHORT_TEXT}


def finite(number: float) -> Any:
    """Write a number that JSON lacks as text."""
    return number if math.isfinite(number) else str(number)


def bytes_as_text(data: bytes) -> str:
    """Keep bytes that are text as text, which guards can read, and any others as base64."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return b64encode(data).decode()


def _fault(span: Span) -> str | None:
    if not _TRACE_ID.fullmatch(span.trace_id):
        return "A span's traceId must be 16 bytes (32 hex digits in JSON), and not all zero."
    if not _SPAN_ID.fullmatch(span.span_id):
        return "A span's spanId must be 8 bytes (16 hex digits in JSON), and not all zero."
    if span.parent_id is not None and not _SPAN_ID.fullmatch(span.parent_id):
        return "A span's parentSpanId must be empty, or 8 bytes (16 hex digits in JSON)."
    times = (span.start_ns, span.end_ns)
    if min(times) < 0 or not 0 < max(times) <= _LAST_NS:
        return "A span's startTimeUnixNano and endTimeUnixNano must be nanoseconds since 1970."
    return None


def _exception_of(span: Span) -> str:
    thrown = (event.attributes for event in reversed(span.events) if event.name == "exception")
    last = next(thrown, {})
    said = last.get("exception.message") or last.get("exception.type")
    return str(said or span.attributes.get("error.type") or "The span ended with an error.")
