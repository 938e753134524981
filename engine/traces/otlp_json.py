"""Reads OTLP's JSON encoding, which differs from protobuf's own JSON in its hex ids."""

from base64 import b64decode
from typing import Any

from engine import limits
from engine.formats.json_text import read_json
from engine.traces.batch import (
    STATUS_ERROR,
    Batch,
    TooLarge,
    Undecodable,
    bytes_as_text,
    finite,
    kept_of_resource,
)
from engine.traces.json_values import has_more_marks
from engine.traces.span import Attributes, Event, Span

_MARKS_PER_VALUE = 7
# Each level of a value takes four here. This allows the 32 levels that protobuf's parser does.
_NESTING = 140
_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class _Malformed(Undecodable):
    """A field has the wrong type. Inside a span, this rejects only that span."""


def read_otlp_json(body: bytes) -> Batch:
    if has_more_marks(body, limits.TRACE_REQUEST_VALUES * _MARKS_PER_VALUE):
        raise TooLarge(limits.TRACE_REQUEST_VALUES, "attributes and other values")
    try:
        request = read_json(body, _NESTING)
    except ValueError as error:
        raise Undecodable(f"The body is not valid JSON: {error}") from None
    return read_request(request)


def read_request(request: Any) -> Batch:
    """Read a request that is parsed already."""
    if not isinstance(request, dict):
        raise Undecodable("The body must be a JSON object with resourceSpans.")
    if "resource_spans" in request:
        raise Undecodable("OTLP's JSON has keys in lowerCamelCase, such as resourceSpans.")
    batch = Batch()
    for of_resource in _objects(request, "resourceSpans", batch):
        resource = kept_of_resource(_attributes(_field(of_resource, "resource", dict), batch))
        for of_scope in _objects(of_resource, "scopeSpans", batch):
            scope = _field(_field(of_scope, "scope", dict), "name", str)
            for sent in _objects(of_scope, "spans", batch):
                try:
                    _add_span(sent, resource, scope, batch)
                except _Malformed as error:
                    batch.reject(str(error))
    return batch


def _add_span(sent: dict[str, Any], resource: Attributes, scope: str, batch: Batch) -> None:
    status = _field(sent, "status", dict)
    events = _objects(sent, "events", batch)
    span = Span(
        _field(sent, "traceId", str).lower(),
        _field(sent, "spanId", str).lower(),
        _field(sent, "parentSpanId", str).lower(),
        _field(sent, "name", str),
        _integer(sent, "startTimeUnixNano"),
        _integer(sent, "endTimeUnixNano"),
        _field(status, "message", str),
        _attributes(sent, batch),
        [Event(_field(event, "name", str), _attributes(event, batch)) for event in events],
        resource,
        scope,
        _integer(sent, "droppedAttributesCount"),
    )
    batch.add(span, failed=status.get("code") in (STATUS_ERROR, "STATUS_CODE_ERROR"))


def _field(holder: dict[str, Any], name: str, kind: type) -> Any:
    """Return a field. As in protobuf, one that is missing or null is empty."""
    value = holder.get(name)
    if type(value) is kind:
        return value
    if value is None:
        return kind()
    raise _Malformed(f"{name} must be {_NAMES[kind]}.")


def _objects(holder: dict[str, Any], name: str, batch: Batch) -> list[dict[str, Any]]:
    items: list[Any] = _field(holder, name, list)
    batch.count(len(items))
    if not all(type(item) is dict for item in items):
        raise _Malformed(f"{name} must be a list of objects.")
    return items


def _integer(holder: dict[str, Any], name: str) -> int:
    try:
        number = int(holder.get(name) or 0)
    except (TypeError, ValueError):
        raise _Malformed(f"{name} must be a whole number.") from None
    if not -(2**63) <= number < 2**64:
        raise _Malformed(f"{name} must fit in 64 bits.")
    return number


def _attributes(holder: dict[str, Any], batch: Batch, name: str = "attributes") -> Attributes:
    return {
        _field(pair, "key", str): _value(_field(pair, "value", dict), batch)
        for pair in _objects(holder, name, batch)
    }


def _value(value: dict[str, Any], batch: Batch) -> Any:
    for kind, given in value.items():
        match None if given is None else kind:
            case "stringValue":
                return _field(value, kind, str)
            case "intValue":
                return _integer(value, kind)
            case "boolValue":
                return _field(value, kind, bool)
            case "arrayValue":
                items = _objects(_field(value, kind, dict), "values", batch)
                return [_value(item, batch) for item in items]
            case "kvlistValue":
                return _attributes(_field(value, kind, dict), batch, "values")
            case "doubleValue" | "bytesValue":
                return _converted(kind, given)
    return None


def _converted(kind: str, given: Any) -> Any:
    try:
        if kind == "doubleValue":
            return finite(float(given))
        return bytes_as_text(b64decode(given + "==", altchars=b"-_"))
    except (TypeError, ValueError):
        wanted = "a number" if kind == "doubleValue" else "base64"
        raise _Malformed(f"{kind} must be {wanted}.") from None
