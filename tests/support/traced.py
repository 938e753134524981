"""Makes the spans of an application's turns, and exports them as OTLP does."""

import base64
import itertools
import json
import os
import time

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.processes import eventually

OTLP = "assistants/bot/otlp/v1/traces"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
_SECOND = 10**9
_ticks = itertools.count(time.time_ns() - 3600 * _SECOND, _SECOND // 100)


def span(trace_id, name, attributes=None, *, parent=None, start=None, **more):
    start = start or next(_ticks)
    values = {
        key: {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
        for key, value in (attributes or {}).items()
    }
    return {
        "traceId": trace_id,
        "spanId": os.urandom(8).hex(),
        **({"parentSpanId": parent["spanId"]} if parent else {}),
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + _SECOND // 200),
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
        **more,
    }


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(root, messages=None, answer=None, **attributes):
    """A model call of 100 tokens in and 10 out. Without `messages` it has no content."""
    attributes |= {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }
    if messages:
        attributes["gen_ai.input.messages"] = json.dumps(messages)
        attributes["gen_ai.output.messages"] = json.dumps([answer])
    return span(root["traceId"], "chat gpt-4o-mini", attributes, parent=root)


def root_span(session=None):
    return span(os.urandom(16).hex(), "POST /chat", {"session.id": session} if session else {})


def turn(message="Hello", reply="Hi", *, session=None, history=(), **attributes):
    """A model call and then its root, which is the order in which they end."""
    root = root_span(session)
    messages = [*history, said("user", message)]
    return [chat(root, messages, said("assistant", reply), **attributes), root]


def as_json(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def as_protobuf(spans):
    def with_base64_ids(each):
        ids = each.keys() & {"traceId", "spanId", "parentSpanId"}
        return each | {key: base64.b64encode(bytes.fromhex(each[key])).decode() for key in ids}

    request = as_json(list(map(with_base64_ids, spans)))
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def export(team, spans):
    """Send the spans, and wait until a worker has assembled them."""
    assert team.ok("POST", OTLP, as_json(spans)) == {}
    assembled(team)


def assembled(team):
    from traces.models import NEW, SpanGroup
    from workers.traces import ASSEMBLING, ASSEMBLY

    ASSEMBLY.run_soon(ASSEMBLING)
    eventually(lambda: not SpanGroup.objects.of(team.workspace).filter(NEW).exists())


def run_of(team, spans):
    """The run of these spans' trace, once its evaluations have ended."""
    [trace] = team.all("assistants/bot/traces", trace_id=spans[0]["traceId"])
    return team.ended("runs", {"id": trace["run"]})


def traced(team, spans):
    export(team, spans)
    return run_of(team, spans)
