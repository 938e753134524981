"""The things an assistant can act with: tools, form inputs and collections of records."""

from typing import Literal

from pydantic import Field

from engine.schema.base import HttpUrl, Identifier, Json, JsonObject, Strict, Text
from engine.schema.headers import Headers


class Tool(Strict):
    id: Identifier
    description: Text = ""
    parameters: JsonObject = {"type": "object", "properties": {}}
    """A JSON Schema for the arguments."""
    url: HttpUrl | None = None
    """Without one, the caller's own page or code runs the tool."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: Headers = {}
    timeout_seconds: float = Field(30, gt=0, le=300)
    effects: Literal["read", "external"] = "external"
    case_runs: Literal["stub", "live"] = "stub"


class Input(Strict):
    label: Text = ""
    required: bool = False


class RecordField(Strict):
    type: Literal["string", "number", "integer", "boolean"] = "string"
    description: Text = ""
    required: bool = False
    from_input: Identifier | None = None
    """Filled from this form input, without passing through the model."""
    enum: list[Json] | None = None
    pattern: str | None = None
    min: float | None = None
    max: float | None = None
    max_length: int | None = Field(None, ge=1, le=1_000_000)


class Collection(Strict):
    description: Text = ""
    fields: dict[Identifier, RecordField] = Field(min_length=1)
