"""Decodes OTLP's two encodings, and refuses what is broken or too large."""

import base64
import json
import random
import tracemalloc

import pytest
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from engine import limits
from engine.traces.otlp import (
    JSON,
    PROTOBUF,
    TooLarge,
    Undecodable,
    decode_request,
    encode_response,
    encode_status,
)
from tests.support.recorded_traces import every_recording, recorded_requests

GOOD = {"traceId": "AB" * 16, "spanId": "cd" * 8, "startTimeUnixNano": "5", "endTimeUnixNano": 7}
both_types = pytest.mark.parametrize("content_type", [JSON, PROTOBUF])


def as_protobuf(body):
    """Encode OTLP JSON with protobuf's own library, which wants its ids in base64."""

    def with_base64(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    request = json.loads(body, object_hook=with_base64)
    empty = service.ExportTraceServiceRequest()
    parsed = ParseDict(request, empty, ignore_unknown_fields=True, max_recursion_depth=200)
    return parsed.SerializeToString()


def decoded(content_type, *spans):
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    return decode_request(body if content_type == JSON else as_protobuf(body), content_type)


def with_value(value):
    return GOOD | {"attributes": [{"key": "a", "value": value}]}


def field(number, data):
    size, written = len(data), bytearray([number << 3 | 2])
    while size >= 128:
        written.append(size & 127 | 128)
        size >>= 7
    return bytes([*written, size]) + data


def in_a_span(data):
    return field(1, field(2, field(2, data)))


def test_both_encodings_of_each_recording_give_the_same_spans():
    for sender, scene in every_recording():
        body = recorded_requests(sender)[scene]
        spans = decode_request(body, JSON).spans
        assert spans and decode_request(as_protobuf(body), PROTOBUF).spans == spans


@both_types
@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"intValue": "-9007199254740993"}, -9007199254740993),
        ({"intValue": 0}, 0),
        ({"stringValue": ""}, ""),
        ({"stringValue": "é" * 100_000}, "é" * 100_000),
        ({"doubleValue": "NaN"}, "nan"),
        ({"boolValue": False}, False),
        ({"bytesValue": "aGk="}, "hi"),
        ({"bytesValue": "/w=="}, "/w=="),
        ({"newKindOfValue": 1}, None),
        ({"arrayValue": {"values": [{"doubleValue": 1.5}, {}]}}, [1.5, None]),
        ({"kvlistValue": {"values": [{"key": "b", "value": {"arrayValue": {}}}]}}, {"b": []}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values_become_plain_json(content_type, value, plain):
    [span] = decoded(content_type, with_value(value) | {"unknown": [1]}).spans
    assert span.attributes == {"a": plain}
    assert (span.trace_id, span.parent_id, span.start_ns, span.end_ns) == ("ab" * 16, None, 5, 7)


@both_types
def test_a_deep_schema_is_read_in_either_encoding(content_type):
    value, plain = {"intValue": 1}, 1
    for _ in range(30):
        value, plain = {"kvlistValue": {"values": [{"key": "a", "value": value}]}}, {"a": plain}
    assert decoded(content_type, with_value(value)).spans[0].attributes == {"a": plain}


@both_types
@pytest.mark.parametrize(
    "fault",
    [
        {"traceId": "00" * 16},
        {"spanId": "ab"},
        {"parentSpanId": "ab"},
        {"endTimeUnixNano": str(2**63)},
        {"startTimeUnixNano": 0, "endTimeUnixNano": 0},
    ],
)
def test_a_bad_span_is_rejected_alone_and_its_field_is_named(content_type, fault):
    batch = decoded(content_type, GOOD | fault, GOOD)
    assert (len(batch.spans), batch.rejected) == (1, 1)
    assert next(iter(fault)) in batch.reason


def test_a_json_field_of_the_wrong_type_rejects_its_span():
    batch = decoded(JSON, GOOD | {"name": 5}, with_value({"intValue": "many"}), GOOD)
    assert (len(batch.spans), batch.rejected, batch.reason) == (1, 2, "name must be text.")


@both_types
def test_an_error_without_a_message_takes_its_exceptions(content_type):
    said = [{"key": "exception.message", "value": {"stringValue": "Boom."}}]
    thrown = GOOD | {"events": [{"name": "exception", "attributes": said}]}
    batch = decoded(content_type, thrown | {"status": {"code": 2}}, thrown)
    assert [span.error for span in batch.spans] == ["Boom.", None]


def test_an_empty_request_is_a_success():
    assert decode_request(b"", PROTOBUF).spans == decode_request(b"{}", JSON).spans == []


def nested_protobuf(levels, padding=0):
    value = field(1, b"x" * padding)
    for _ in range(levels):
        value = field(5, field(1, value))
    return in_a_span(field(9, field(2, value)))


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        *((JSON, body) for body in (b"", b"[]", b"\xff", b'{"resourceSpans": [1]}')),
        (JSON, b'{"resource_spans": []}'),
        (JSON, b'{"a":' + b"[" * 500 + b"]" * 500 + b"}"),
        (PROTOBUF, b'{"resourceSpans": []}'),
        (PROTOBUF, in_a_span(b"\x0a\x10")),
        (PROTOBUF, in_a_span(b"")[:-1]),
        (PROTOBUF, nested_protobuf(500)),
        (PROTOBUF, nested_protobuf(500, padding=200_000)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_body_is_undecodable(content_type, body):
    with pytest.raises(Undecodable):
        decode_request(body, content_type)


@both_types
def test_damaged_bytes_raise_no_other_error(content_type):
    body, chance, refused = recorded_requests("genai")["error"], random.Random(0), 0
    body = body if content_type == JSON else as_protobuf(body)
    for _ in range(500):
        damaged = bytearray(body)
        damaged[chance.randrange(len(body))] = chance.randrange(256)
        try:
            decode_request(bytes(damaged), content_type)
        except Undecodable:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        (PROTOBUF, lambda: b"\x0a\x00" * 500_000),
        (PROTOBUF, lambda: field(1, field(2, b"\x12\x00" * 500_000))),
        (PROTOBUF, lambda: in_a_span(b"\x4a\x00" * 500_000)),
        (JSON, lambda: b'{"a":[' + b"{}," * 300_000 + b"{}]}"),
        (JSON, lambda: b'{"a":[' + b'"",' * 300_000 + b"{}]}"),
    ],
)
def test_a_flood_of_tiny_things_is_refused_before_it_fills_memory(monkeypatch, content_type, body):
    monkeypatch.setattr(limits, "TRACE_REQUEST_VALUES", 2_000)
    body = body()
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            decode_request(body, content_type)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_commas_inside_a_text_count_towards_no_limit(monkeypatch):
    monkeypatch.setattr(limits, "TRACE_REQUEST_VALUES", 20)
    assert decoded(JSON, with_value({"stringValue": '{"a": 1},' * 1_000})).spans


@both_types
def test_too_many_spans_are_refused(monkeypatch, content_type):
    monkeypatch.setattr(limits, "TRACE_REQUEST_SPANS", 2)
    assert len(decoded(content_type, GOOD, GOOD).spans) == 2
    with pytest.raises(TooLarge, match="more than 2 spans"):
        decoded(content_type, GOOD, GOOD, GOOD)


def test_answers_are_written_in_the_requests_type():
    assert (encode_response(PROTOBUF), encode_response(JSON)) == (b"", b"{}")
    partial = {"partialSuccess": {"rejectedSpans": "2", "errorMessage": "Why."}}
    assert json.loads(encode_response(JSON, 2, "Why.")) == partial
    answer = service.ExportTraceServiceResponse.FromString(encode_response(PROTOBUF, 2, "Why."))
    assert answer.partial_success.rejected_spans == 2
    assert json.loads(encode_status(JSON, 400, "Bad.")) == {"code": 3, "message": "Bad."}
    assert Status.FromString(encode_status(PROTOBUF, 401, "Who?")) == Status(
        code=16, message="Who?"
    )
