"""Writes responses as server-sent events."""

from collections.abc import AsyncIterator
from typing import Any

import orjson
from django.http import StreamingHttpResponse

EVENTS = "text/event-stream"
EVENT_SCHEMA = {
    "description": "Each event of the stream.",
    "type": "object",
    "properties": {"event": {"type": "string"}, "data": {"type": "string"}},
    "required": ["data"],
}
OR_EVENTS: dict[Any, Any] = {(200, EVENTS): EVENT_SCHEMA}
# This comment line keeps proxies from closing a quiet stream.
STILL_HERE = b": waiting\n\n"


def event(data: Any, name: str | None = None) -> bytes:
    """Encode one event. `data` is written as JSON, which always fits on one line."""
    named = f"event: {name}\n".encode() if name else b""
    return b"%sdata: %s\n\n" % (named, orjson.dumps(data))


def event_stream(events: AsyncIterator[bytes]) -> StreamingHttpResponse:
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, content_type=EVENTS, headers=headers)
