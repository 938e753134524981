"""Turns every error into a response of one shape: `{type, errors: [{code, detail, attr}]}`."""

import logging
from math import ceil
from typing import Any, Literal

import orjson
from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel
from rest_framework.exceptions import APIException

from engine.errors import Invalid
from workspaces.errors import Conflict, Denied, Outdated

logger = logging.getLogger(__name__)

_ERRORS_SHOWN = 1000
_OPENAI_TYPES = {
    401: "authentication_error",
    402: "insufficient_quota",
    403: "permission_error",
    429: "rate_limit_error",
}


class Error(BaseModel):
    code: str
    detail: str
    attr: str | None
    """The field at fault, as a dotted path."""


class Errors(BaseModel):
    type: Literal["validation_error", "client_error", "server_error"]
    errors: list[Error]


def error_response(status: int, code: str, detail: str) -> HttpResponse:
    errors = [Error(code=code, detail=detail, attr=None)]
    return _respond(
        status, Errors(type="client_error" if status < 500 else "server_error", errors=errors)
    )


def response_for(error: Exception) -> HttpResponse:
    match error:
        case Invalid():
            errors = [
                Error(code=problem.code, detail=problem.message, attr=problem.field or None)
                for problem in error.problems[:_ERRORS_SHOWN]
            ]
            return _respond(400, Errors(type="validation_error", errors=errors))
        case Http404():
            return error_response(404, "not_found", str(error))
        case Denied():
            return error_response(403, "permission_denied", str(error))
        case Conflict(code="wallet_empty"):
            return error_response(402, error.code, str(error))
        case Conflict(code="wallet_busy"):
            response = error_response(429, error.code, str(error))
            response["Retry-After"] = 1
            return response
        case Conflict(code="unavailable"):
            response = error_response(503, error.code, str(error))
            response["Retry-After"] = 1
            return response
        case Conflict():
            return error_response(
                412 if isinstance(error, Outdated) else 409, error.code, str(error)
            )
        case APIException():
            response = error_response(error.status_code, error.default_code, str(error.detail))
            if error.status_code == 401:
                response["WWW-Authenticate"] = "Bearer"
            if wait := getattr(error, "wait", None):
                response["Retry-After"] = ceil(wait)
            return response
        case SuspiciousOperation():
            return error_response(400, "parse_error", str(error))
        case OperationalError() | InterfaceError():
            logger.warning("The database is unavailable. %s", error)
            response = error_response(503, "unavailable", "The database is unavailable. Try again.")
            response["Retry-After"] = 1
            return response
    logger.error("A request failed.", exc_info=error)
    return error_response(500, "error", "Greenroom hit an error of its own.")


def as_openai_error(response: HttpResponse) -> HttpResponse:
    """Convert an error response to the shape that OpenAI's clients read."""
    errors, status = Errors.model_validate_json(response.content).errors, response.status_code
    details = (f"{each.attr}: {each.detail}" if each.attr else each.detail for each in errors[:20])
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    first = {"param": errors[0].attr, "code": errors[0].code}
    response.content = orjson.dumps({"error": {"message": " ".join(details), "type": kind} | first})
    if status == 409:  # Without this, OpenAI's clients would send the request again.
        response["X-Should-Retry"] = "false"
    return response


def handle(error: Exception, context: Any) -> HttpResponse:
    return response_for(error)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return error_response(404, "not_found", "There is no such route. See /api/v1/docs.")


def _respond(status: int, errors: Errors) -> HttpResponse:
    return HttpResponse(errors.model_dump_json(), status=status, content_type="application/json")
