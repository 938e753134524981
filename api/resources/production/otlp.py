"""The routes of OTLP/HTTP. `config/asgi.py` gives their errors OTLP's form."""

from typing import Any

from django.http import HttpResponse
from rest_framework.exceptions import ParseError, Throttled

from api.otlp import Oversized, Unsupported, decompressed, otlp_type
from api.resource import Resource, operation
from api.throttle import TraceRate
from engine.traces.batch import TooLarge, Undecodable
from engine.traces.otlp import JSON, PROTOBUF, decode_request, encode_response
from traces.receiving import has_backlog, receive

_BACKLOG_WAIT_SECONDS = 2
_EXPORT = {PROTOBUF: {"type": "string", "format": "binary"}, JSON: {"type": "object"}}
_STATUS = {("4XX", JSON): {"type": "object"}, ("4XX", PROTOBUF): {"type": "string"}}
_DECLARED: dict[str, Any] = {"takes": _EXPORT, "returns": (PROTOBUF, JSON), "also": _STATUS}


class OtlpResource(Resource):
    throttle_classes = [TraceRate]

    def encoding(self) -> str:
        if kind := otlp_type(self.request.content_type):
            return kind
        raise Unsupported(f"Send OTLP over HTTP, with Content-Type: {PROTOBUF} or {JSON}.")

    def drop(self, slug: str, signal: str) -> HttpResponse:
        """Accept what an SDK sends to the same endpoint, so that it does not report failures."""
        self.assistant(slug)
        kind = self.encoding()
        warning = f"Greenroom keeps no {signal}. Set OTEL_{signal.upper()}_EXPORTER=none."
        # A warning has the same field numbers and names in the answers to all three signals.
        return HttpResponse(encode_response(kind, message=warning), content_type=kind)


class ExportTraces(OtlpResource):
    @operation("trace", **_DECLARED)
    def post(self, slug: str) -> HttpResponse:
        """Send traces, as OTLP/HTTP

        The body is an `ExportTraceServiceRequest`, perhaps gzipped. Answers and errors are OTLP's.
        """
        assistant, kind = self.assistant(slug), self.encoding()
        if has_backlog(self.workspace_id):
            full = "This workspace has too many spans that wait for a worker."
            raise Throttled(_BACKLOG_WAIT_SECONDS, full)
        body = decompressed(self.request.body, self.request.headers.get("Content-Encoding", ""))
        try:
            batch = decode_request(body, kind)
        except Undecodable as error:
            raise (Oversized if isinstance(error, TooLarge) else ParseError)(str(error)) from None
        receive(self.actor.workspace, assistant, batch)
        return HttpResponse(encode_response(kind, batch.rejected, batch.reason), content_type=kind)


class ExportMetrics(OtlpResource):
    @operation("trace", **_DECLARED)
    def post(self, slug: str) -> HttpResponse:
        """Accept OTLP metrics, and keep none"""
        return self.drop(slug, "metrics")


class ExportLogs(OtlpResource):
    @operation("trace", **_DECLARED)
    def post(self, slug: str) -> HttpResponse:
        """Accept OTLP logs, and keep none"""
        return self.drop(slug, "logs")
