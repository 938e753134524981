"""Reads the bodies of OTLP/HTTP, and puts every error into the form that its exporters read."""

import zlib
from http import HTTPStatus

from django.http import HttpResponse, HttpResponseBase
from pydantic import ValidationError
from rest_framework.exceptions import APIException, ParseError

from api.errors import Errors
from engine import limits
from engine.traces.otlp import JSON, PROTOBUF, encode_status

_GZIP = 16 + zlib.MAX_WBITS
_GZIP_MEMBERS = 100


class Unsupported(APIException):
    status_code = 415


class Oversized(APIException):
    status_code = 413


def otlp_type(content_type: str) -> str | None:
    """Return which of OTLP's two encodings a `Content-Type` names."""
    name = content_type.partition(";")[0].strip().lower()
    return {JSON: JSON, PROTOBUF: PROTOBUF, "application/protobuf": PROTOBUF}.get(name)


def decompressed(body: bytes, content_encoding: str) -> bytes:
    """Undo gzip, and stop as soon as the result is larger than a request may be."""
    encoding = content_encoding.strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise Unsupported("Send the body with Content-Encoding: gzip, or with none.")
    pieces, room = list[bytes](), limits.JSON_REQUEST_BYTES
    while body and len(pieces) < _GZIP_MEMBERS:
        reader = zlib.decompressobj(_GZIP)
        try:
            pieces.append(reader.decompress(body, room + 1))
        except zlib.error:
            break
        if (room := room - len(pieces[-1])) < 0:
            megabytes = limits.JSON_REQUEST_BYTES // limits.MB
            raise Oversized(f"The request is larger than {megabytes} MB once it is decompressed.")
        if not reader.eof:
            break
        body = reader.unused_data
    if body:
        raise ParseError("The body is not whole gzip data, as its Content-Encoding says.")
    return b"".join(pieces)


def as_otlp_error(response: HttpResponseBase, content_type: str) -> HttpResponseBase:
    """Give an error, whichever layer it came from, a `google.rpc.Status` in the request's type."""
    status = response.status_code
    if status < 400 or not isinstance(response, HttpResponse):
        return response
    try:
        message = " ".join(e.detail for e in Errors.model_validate_json(response.content).errors)
    except ValidationError:
        message = f"{HTTPStatus(status).phrase}."
    if status == 401:
        message += " An exporter takes it from OTEL_EXPORTER_OTLP_HEADERS=x-api-key=KEY."
    elif status == 404:
        message += " Traces go to /api/v1/assistants/SLUG/otlp/v1/traces."
    response["Content-Type"] = kind = otlp_type(content_type) or JSON
    response.content = encode_status(kind, status, message)
    response["Content-Length"] = len(response.content)
    return response
