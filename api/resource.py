"""The base class and the decorator of every route.

An `@operation` declares scopes and models once, and they are used to check access, to parse the
request and to write the OpenAPI document.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast
from uuid import UUID

import orjson
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse, HttpResponseBase
from django.utils.crypto import salted_hmac
from pydantic import BaseModel, ConfigDict
from rest_framework.request import Request
from rest_framework.views import APIView

from api.links import public_url
from api.openapi import describe
from assistants.models import Assistant
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.formats.yaml_text import read_yaml
from engine.schema.base import Strict
from workspaces.access.tokens import digest
from workspaces.actors import Actor, Scope
from workspaces.errors import Conflict
from workspaces.ids import new_id
from workspaces.models import IdempotencyKey

Handler = Callable[..., Any]


class Shape(BaseModel):
    """The base of response models, which can be filled from a row's attributes."""

    model_config = ConfigDict(
        from_attributes=True,
        json_schema_serialization_defaults_required=True,
    )


def json_response(data: Any, status: int = 200, **headers: str) -> HttpResponse:
    body = orjson.dumps(
        data,
        default=lambda model: orjson.Fragment(model.model_dump_json()),
        option=orjson.OPT_UTC_Z,
    )
    return HttpResponse(body, status=status, content_type="application/json", headers=headers)


def operation(
    *scopes: Scope,
    body: type[Strict] | None = None,
    changes: type[Strict] | None = None,
    query: type[Strict] | None = None,
    returns: Any = None,
    status: int = 200,
    takes: Any = None,
    headers: Sequence[str] = (),
    also: Mapping[Any, Any] = {},
) -> Callable[[Handler], Handler]:
    """Declare a route's method. The caller's key needs any one of `scopes`.

    The handler is called with the URL's arguments and, where declared, the parsed `body` and
    `query`, or the raw `changes` of a PATCH. A PUT or PATCH ignores the read-only fields of
    `returns`, so what was read can be sent back. `takes` documents a request that the handler
    reads itself. `returns` is a model, one or more media types, or None for an empty 204. The
    handler returns a response, or the data for one. `also` documents its other answers, by status
    or by status and media type.
    """
    accepted = body or changes
    read_only = set(getattr(returns, "model_fields", ())) - set(
        accepted.model_fields if accepted else ()
    )

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def view(self: "Resource", request: Request, **arguments: Any) -> HttpResponseBase:
            if query:
                arguments["query"] = query.parse(request.query_params.dict())
            if body:
                ignored = read_only if request.method == "PUT" else set()
                arguments["body"] = body.parse(without(self.json(), ignored))
            if changes:
                arguments["changes"] = without(self.json(), read_only)
            answer = handler(self, **arguments)
            if isinstance(answer, HttpResponseBase):
                return answer
            return HttpResponse(status=204) if returns is None else json_response(answer, status)

        view.scopes = scopes  # type: ignore[attr-defined]
        return describe(view, scopes, body or takes, changes, query, returns, status, headers, also)

    return decorate


def without(data: Any, keys: set[str]) -> Any:
    return {k: v for k, v in data.items() if k not in keys} if isinstance(data, dict) else data


class Resource(APIView):
    metadata_class = None

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    @property
    def workspace_id(self) -> UUID:
        return self.actor.workspace.id

    def assistant(self, slug: str) -> Assistant:
        return Assistant.objects.find(self.workspace_id, slug=slug)

    def json(self) -> Any:
        """Parse the body as JSON or YAML. Unlike JSON, YAML can keep `1.10` as it was typed."""
        try:
            if self.request.content_type.lower().startswith("application/yaml"):
                return read_yaml(self.request.body.decode())
            return read_json(self.request.body) if self.request.body.strip() else {}
        except UnicodeDecodeError as error:
            message = f"The body must be UTF-8, and byte {error.start + 1:,} is not."
            raise Invalid.at("", message, "parse_error") from None
        except ValueError as error:
            raise Invalid.at("", f"The body is not valid JSON: {error}", "parse_error") from None

    def file(self) -> "UploadedFile[bytes]":
        is_multipart = self.request.content_type.lower().startswith("multipart/")
        if not is_multipart or "file" not in self.request.FILES:
            raise Invalid.at("file", "Send a multipart form with a part named file.", "required")
        return cast("UploadedFile[bytes]", self.request.FILES["file"])

    def link(self, path: str) -> str:
        return public_url(self.request, path)

    @contextmanager
    def once(self, make_id: Callable[[UUID], UUID] = lambda _: new_id()) -> Iterator[UUID]:
        """Give the id for the work that this request starts. One `Idempotency-Key` always gets the
        same id.

        Services start nothing under an id that exists, so a repeat gets the first one's work.
        `make_id` gives a new id for the workspace.
        """
        key = self.request.headers.get("Idempotency-Key")
        if not key:
            yield make_id(self.workspace_id)
            return
        unkeyed = hashlib.sha256(
            self.request.path.encode()
            + orjson.dumps(self.json(), default=repr, option=orjson.OPT_SORT_KEYS)
        ).hexdigest()
        # Without the server's secret, redacted text could be found by hashing guesses at it.
        request = salted_hmac("idempotency", unkeyed, algorithm="sha256").hexdigest()
        known, is_new = IdempotencyKey.objects.of(self.workspace_id).get_or_create(
            workspace_id=self.workspace_id,
            key=digest(key),
            defaults={"request": request, "id": make_id(self.workspace_id)},
        )
        if known.request != request:
            raise Conflict("This Idempotency-Key was used for another request.", "key_reused")
        try:
            yield known.id
        except (Invalid, Conflict):
            if is_new:
                known.delete()  # Nothing was started, so a corrected request may use the key.
            raise
