"""Reads OTLP's protobuf encoding.

Two bytes on the wire can become a hundred in memory, so the request is never parsed as a whole.
Its outer lists are walked here, and the library parses one span at a time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from engine.traces.batch import (
    STATUS_ERROR,
    Batch,
    Undecodable,
    bytes_as_text,
    finite,
    kept_of_resource,
)
from engine.traces.span import Attributes, Event, Span

# A message of up to this size cannot take much memory, so its fields are not counted first.
_SMALL_BYTES = 128 * 1024
_DEEPEST = 100  # The library parses no deeper either.
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
# `ResourceSpans` and `ScopeSpans` each have a description and a list, under the same numbers.
_DESCRIPTION, _LIST = 1, 2
_RESOURCE_SPANS = 1
# Even an empty resource or scope takes as long to read as this many values.
_VALUES_FOR_A_GROUP = 10


def read_protobuf(body: bytes) -> Batch:
    batch = Batch()
    try:
        for number, of_resource in _fields(memoryview(body), batch):
            if number == _RESOURCE_SPANS:
                _read_resource(of_resource, batch)
    except (DecodeError, IndexError, UnicodeDecodeError):
        raise Undecodable(
            "The body is not an ExportTraceServiceRequest in protobuf. It is cut off, nested too "
            "deeply, or of another type than its Content-Type says."
        ) from None
    return batch


def _read_resource(data: memoryview, batch: Batch) -> None:
    described, scopes = _description_and_list(data, Resource(), batch)
    resource = kept_of_resource(_attributes(described.attributes, batch))
    for of_scope in scopes:
        scope, spans = _description_and_list(of_scope, InstrumentationScope(), batch)
        name = scope.name
        for encoded in spans:
            sent = _parsed(encoded, trace_pb2.Span(), batch)
            batch.count(len(sent.events))
            span = Span(
                sent.trace_id.hex(),
                sent.span_id.hex(),
                sent.parent_span_id.hex(),
                sent.name,
                sent.start_time_unix_nano,
                sent.end_time_unix_nano,
                sent.status.message,
                _attributes(sent.attributes, batch),
                [Event(event.name, _attributes(event.attributes, batch)) for event in sent.events],
                resource,
                name,
                sent.dropped_attributes_count,
            )
            batch.add(span, failed=sent.status.code == STATUS_ERROR)


def _description_and_list(
    data: memoryview, description: Message, batch: Batch
) -> tuple[Any, Iterator[memoryview]]:
    batch.count(_VALUES_FOR_A_GROUP)
    described = (part for number, part in _fields(data, batch) if number == _DESCRIPTION)
    _parsed(next(described, data[:0]), description, batch)
    return description, (part for number, part in _fields(data, batch) if number == _LIST)


def _parsed(data: memoryview, message: Message, batch: Batch) -> Any:
    if len(data) > _SMALL_BYTES:
        _count_fields(data, message.DESCRIPTOR, batch, 0)
    message.ParseFromString(bytes(data))
    return message


def _count_fields(data: memoryview, descriptor: Any, batch: Batch, depth: int) -> None:
    if depth > _DEEPEST:
        raise DecodeError
    for number, part in _fields(data, batch):
        field = descriptor.fields_by_number.get(number)
        if field and field.message_type:
            _count_fields(part, field.message_type, batch, depth + 1)


def _fields(data: memoryview, batch: Batch) -> Iterator[tuple[int, memoryview]]:
    """Yield the number and the bytes of each field that has a length, and step over the others."""
    place = 0
    while place < len(data):
        batch.count(1)
        tag, place = _varint(data, place)
        kind, start = tag & 7, place
        if kind == _SIZED:
            size, start = _varint(data, place)
            place = start + size
        elif kind == _VARINT:
            _, place = _varint(data, place)
        elif kind in _FIXED_BYTES:
            place += _FIXED_BYTES[kind]
        if (place == start and kind != _SIZED) or place > len(data) or tag < 8:
            raise DecodeError
        if kind == _SIZED:
            yield tag >> 3, data[start:place]


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte = data[place]
        number, place = number | (byte & 0x7F) << shift, place + 1
        if byte < 0x80:
            return number, place
    raise DecodeError


def _attributes(pairs: Sequence[KeyValue], batch: Batch) -> Attributes:
    batch.count(len(pairs))
    return {pair.key: (value := pair.value).string_value or _value(value, batch) for pair in pairs}


def _value(value: AnyValue, batch: Batch) -> Any:
    """Read a value. The library has already refused one that is nested too deeply."""
    match kind := value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value":
            return getattr(value, kind)
        case "double_value":
            return finite(value.double_value)
        case "array_value":
            batch.count(len(value.array_value.values))
            return [_value(item, batch) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, batch)
        case "bytes_value":
            return bytes_as_text(value.bytes_value)
    return None
