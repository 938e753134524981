"""Builds the OpenAPI document from the same models that validate requests."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, cast

from django.http import HttpRequest, HttpResponse
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.settings import spectacular_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from orjson import OPT_INDENT_2, dumps
from pydantic import BaseModel, ConfigDict, create_model
from pydantic.json_schema import JsonSchemaMode

from api.errors import Errors
from api.events import EVENT_SCHEMA, EVENTS
from engine.schema.base import Strict
from engine.schema.describing import Described

FILE = {
    "multipart/form-data": {
        "type": "object",
        "properties": {"file": {"type": "string", "format": "binary"}},
        "required": ["file"],
    }
}


class _KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "api.auth.KeyAuthentication"
    name = "apiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}


class _Models(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    """Describes what users send as it is validated, and what they get as it is written."""

    target_class = "pydantic.BaseModel"
    match_subclasses = True
    priority = 1

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        mode: JsonSchemaMode = "validation" if issubclass(self.target, Strict) else "serialization"
        schema = self.target.model_json_schema(
            ref_template="#/components/schemas/{model}", mode=mode, schema_generator=Described
        )
        for name, part in schema.pop("$defs", {}).items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, part, name)  # type: ignore[no-untyped-call]
            auto_schema.registry.register_on_missing(component)
        return cast(dict[str, Any], schema)


def describe(
    view: Callable[..., Any],
    scopes: Sequence[str],
    request: Any,
    changes: type[Strict] | None,
    query: type[Strict] | None,
    returns: Any,
    status: int,
    headers: Sequence[str],
    also: Mapping[Any, Any],
) -> Callable[..., Any]:
    summary, _, details = (inspect.getdoc(view) or "").partition("\n\n")
    request = _partial(changes) if changes else request
    answers: dict[Any, Any] = {"4XX": OpenApiResponse(Errors, "The request was refused.")}
    if isinstance(returns, str | tuple):
        for media_type in [returns] if isinstance(returns, str) else returns:
            is_data = media_type in ("application/json", "application/yaml")
            kind = ["object", "array"] if is_data else "string"
            schema = EVENT_SCHEMA if media_type == EVENTS else {"type": kind}
            answers[status, media_type] = OpenApiResponse(schema, summary)
    else:
        answers[status if returns else 204] = OpenApiResponse(returns, summary)
    answers |= {key: OpenApiResponse(shape, summary) for key, shape in also.items()}
    decorate = extend_schema(
        operation_id=view.__qualname__.replace(".", "_"),
        summary=summary,
        description=f"{details}\n\nScope: {' or '.join(f'`{s}`' for s in scopes)}.".strip(),
        request=request if isinstance(request, dict | None) else {"application/json": request},
        parameters=[
            *_parameters(query),
            *(OpenApiParameter(h, location="header") for h in headers),
        ],
        responses=answers,
        tags=[view.__module__.rpartition(".")[2].replace("_", " ")],
    )
    return decorate(view)


@cache
def _partial(model: type[Strict]) -> type[BaseModel]:
    class Partial(model):  # type: ignore[valid-type,misc]
        model_config = ConfigDict(
            json_schema_extra=lambda schema: schema.pop("required", None) and None
        )

    return create_model(f"{model.__name__}Changes", __base__=Partial)


def _parameters(query: type[Strict] | None) -> list[OpenApiParameter]:
    schema = query.model_json_schema(schema_generator=Described) if query else {}
    parameters = []
    for name, field in schema.get("properties", {}).items():
        kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
        parameters.append(
            OpenApiParameter(
                name,
                kinds[0] if len(kinds) == 1 else {"anyOf": kinds},
                required=name in schema.get("required", ()),
                description=field.get("description", ""),
            )
        )
    return parameters


@cache
def document() -> bytes:
    schema = spectacular_settings.DEFAULT_GENERATOR_CLASS().get_schema(public=True)
    return dumps(schema, option=OPT_INDENT_2) + b"\n"


def schema_view(request: HttpRequest) -> HttpResponse:
    return HttpResponse(document(), content_type="application/json")
