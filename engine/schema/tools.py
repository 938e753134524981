"""Defines what an assistant can act with: tools, form inputs and collections of records."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from engine.json_schemas import JsonSchema
from engine.patterns import Pattern
from engine.schema.base import FieldError, HttpUrl, Identifier, Json, Strict, Text
from engine.schema.headers import Headers
from engine.schema.mcp_servers import McpSource

# The built-in tools. A collection's is SAVE and its name.
SEARCH_KNOWLEDGE = "search_knowledge"
SHOW_FORM = "show_form"
SAVE = "save_"

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
}


class Tool(Strict):
    id: Identifier
    description: Text = ""
    parameters: JsonSchema = {"type": "object", "properties": {}}
    """A JSON Schema for the arguments."""
    url: HttpUrl | None = None
    """The URL that runs the tool. Without it or `mcp`, the caller's own page or code does."""
    mcp: McpSource | None = None
    """An MCP server runs the tool, in place of a URL."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: Headers = {}
    timeout_seconds: float = Field(30, gt=0, le=300)
    effects: Literal["read", "external"] = "external"
    case_runs: Literal["stub", "live"] = "stub"

    @model_validator(mode="before")
    @classmethod
    def _from_openai(cls, data: Any) -> Any:
        """Take OpenAI's tool JSON too, nested or flat. Our own fields may stand beside it."""
        if not isinstance(data, dict) or not data.keys() & {"type", "function", "name"}:
            return data
        fields = dict(data)
        if fields.pop("type", "function") != "function":
            raise FieldError("type", "Only tools of the type function can be used.")
        nested = fields.pop("function", {})
        if not isinstance(nested, dict):
            raise FieldError("function", "Must be an object with named fields.")
        fields |= nested
        fields.pop("strict", None)  # Arguments are always checked against the schema.
        if "name" in fields and "id" not in fields:
            fields["id"] = fields.pop("name")
        return {key: value for key, value in fields.items() if value is not None}

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

    @field_validator("parameters")
    @classmethod
    def _describes_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema.get("type", "object") != "object":
            raise FieldError("type", "A tool's arguments are an object, so this must be object.")
        # Providers refuse a schema that does not say so itself.
        return schema if "type" in schema else {"type": "object", "properties": {}, **schema}

    @model_validator(mode="after")
    def _is_served_one_way(self) -> Self:
        given = {"url": self.url, "headers": self.headers, "method": self.method != "POST"}
        for name in given if self.mcp else ():
            if given[name]:
                raise FieldError(
                    name, "An MCP tool has its url and headers under mcp, and no method."
                )
        return self

    @property
    def server(self) -> "Tool | McpSource":
        """Return the part that holds the `url` and the `headers` of the tool's calls."""
        return self.mcp or self

    @property
    def mcp_name(self) -> str:
        return (self.mcp and self.mcp.name) or self.id

    @property
    def is_live_in_tests(self) -> bool:
        return self.case_runs == "live" and self.effects == "read" and self.server.url is not None


class Input(Strict):
    label: Text = ""
    required: bool = False


class RecordField(Strict):
    type: Literal["string", "number", "integer", "boolean"] = "string"
    description: Text = ""
    required: bool = False
    from_input: Identifier | None = None
    """The form input that fills this field, without passing through the model."""
    enum: list[Json] | None = Field(None, min_length=1)
    pattern: Pattern | None = None
    min: float | None = None
    max: float | None = None
    max_length: int | None = Field(None, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _rules_fit_the_type(self) -> Self:
        misplaced = ["pattern", "max_length"] if self.type != "string" else []
        misplaced += ["min", "max"] if self.type not in ("number", "integer") else []
        for rule in misplaced:
            if getattr(self, rule) is not None:
                raise FieldError(rule, f"This rule does not apply to a field of type {self.type}.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError("max", "Must not be less than min.")
        for index, choice in enumerate(self.enum or ()):
            if not self.takes(choice):
                raise FieldError(f"enum.{index}", f"Must be of the field's type, {self.type}.")
        return self

    def takes(self, value: Any) -> bool:
        return type(value) in _TYPES[self.type]


class Collection(Strict):
    description: Text = ""
    fields: dict[Identifier, RecordField] = Field(min_length=1)
