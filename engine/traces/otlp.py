"""Decodes the requests of OTLP/HTTP and encodes its answers, as protobuf or as JSON."""

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from engine.traces.batch import Batch, TooLarge, Undecodable
from engine.traces.otlp_json import read_otlp_json
from engine.traces.otlp_protobuf import read_protobuf

__all__ = [
    "JSON",
    "PROTOBUF",
    "Batch",
    "TooLarge",
    "Undecodable",
    "decode_request",
    "encode_response",
    "encode_status",
]

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    404: code_pb2.NOT_FOUND,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    500: code_pb2.INTERNAL,
    503: code_pb2.UNAVAILABLE,
}


def decode_request(body: bytes, content_type: str) -> Batch:
    """Read an `ExportTraceServiceRequest`, or raise `Undecodable` (400) or its `TooLarge` (413)."""
    return read_otlp_json(body) if content_type == JSON else read_protobuf(body)


def encode_response(content_type: str, rejected: int = 0, message: str = "") -> bytes:
    """Write an `ExportTraceServiceResponse`. A message with no rejected spans is a warning."""
    response = ExportTraceServiceResponse()
    if rejected or message:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = message
    return _encoded(response, content_type)


def encode_status(content_type: str, http_status: int, message: str) -> bytes:
    """Write the `google.rpc.Status` that is the body of an error."""
    code = _CODES.get(http_status, code_pb2.INVALID_ARGUMENT)
    return _encoded(Status(code=code, message=message), content_type)


def _encoded(message: Message, content_type: str) -> bytes:
    if content_type == JSON:
        return MessageToJson(message, indent=None).encode()
    return message.SerializeToString()
