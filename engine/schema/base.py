"""Defines the base of every model that users write.

Unknown keys are errors, and each error names its field.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from engine import limits
from engine.errors import Invalid, Problem, did_you_mean
from engine.schema.messages import plain_message


@dataclass
class _Unknown:
    """Stands in for the value of an unknown key, to carry the known keys into the error."""

    known: frozenset[str]


@cache
def _keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, data: Any) -> Any:
        known = _keys(cls)
        if isinstance(data, dict) and not data.keys() <= known:
            return {key: value if key in known else _Unknown(known) for key, value in data.items()}
        return data

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate what a user sent, or raise `Invalid` with every fault."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid(_problem(item, data) for item in error.errors()) from None

    @classmethod
    def patched(cls, current: object, changes: Any) -> Self:
        """Validate `changes` laid over `current`, a dict or an object with these attributes."""
        if not isinstance(current, dict):
            current = {key: getattr(current, key) for key in _keys(cls) if hasattr(current, key)}
        return cls.parse(current | changes if isinstance(changes, dict) else changes)

    def dump(self) -> dict[str, Any]:
        """Return plain data without defaults, so that a field added later changes no hash."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _problem(error: ErrorDetails, data: Any) -> Problem:
    field, context = _path(error, data), error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            hint = did_you_mean(str(error["loc"][-1]), getattr(error["input"], "known", ()))
            return Problem(field, f"Unknown field.{hint}", "unknown_field")
        case "missing":
            return Problem(field, "This field is required.", "required")
        case "union_tag_not_found":
            return Problem("type", "This field is required.", "required").under(field)
        case "union_tag_invalid" | "literal_error":
            expected = context.get("expected_tags") or context["expected"]
            given = str(context.get("tag", error["input"]))
            hint = did_you_mean(given, expected.split("'")[1::2])
            name = "type" if "tag" in context else ""
            return Problem(name, f"Must be one of {expected}.{hint}").under(field)
        case "model_type" | "dict_type" | "model_attributes_type":
            return Problem(field, "Must be an object with named fields.")
        case "value_error" if isinstance(context["error"], FieldError):
            cause = context["error"]
            return Problem(cause.field, str(cause), rule=cause.rule).under(field)
        case "value_error":
            return Problem(field, str(context["error"]))
    return Problem(field, plain_message(error))


def _path(error: ErrorDetails, data: Any) -> str:
    """Return the error's path in the user's data, without the tags that pydantic adds."""
    path, tagged = [], None
    for part in error["loc"]:
        if isinstance(data, dict) and data.get("type") == part and tagged is not data:
            tagged = data
        elif not str(part).startswith(("<", "[")):
            path.append(str(part))
            if isinstance(data, dict):
                data = data.get(part)
            elif isinstance(data, list) and isinstance(part, int):
                data = data[part]
    return ".".join(path)


class FieldError(ValueError):
    """A validator of a whole model raises this to name the field that is at fault."""

    def __init__(self, field: str, message: str, *, rule: str = "") -> None:
        super().__init__(message)
        self.field, self.rule = field, rule


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        # The YAML reader keeps how a number was typed, so that 1.10 does not become "1.1".
        return getattr(value, "spelling", None) or str(value)
    return value


def _as_json(value: Any, depth: int = 0) -> Any:
    if depth > limits.NESTING:
        raise ValueError(f"Nested more than {limits.NESTING} levels deep.")
    match value:
        case None | bool() | str():
            return value
        case int() if abs(value) < 2**63:
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case list():
            return [_as_json(item, depth + 1) for item in value]
        case dict():
            return {str(_as_text(key)): _as_json(item, depth + 1) for key, item in value.items()}
    raise ValueError(f"{str(value)[:40]} cannot be stored as JSON. Put it in quotes.")


def _label(value: str) -> str:
    if any(character < " " or character == "\x7f" for character in value):
        raise ValueError("Must be one line, without control characters.")
    return value


def _http_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("Must be an http:// or https:// URL.")
    if parts.username is not None:
        raise ValueError("Must not hold a user name or password. Send those in a header.")
    return _label(value)


# Numbers and booleans typed where text belongs are taken as text.
Text = Annotated[str, BeforeValidator(_as_text)]
Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    BeforeValidator(_as_text),
    AfterValidator(_label),
]
# The widest form of name that every provider takes for a tool.
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")]
HttpUrl = Annotated[str, StringConstraints(max_length=4000), AfterValidator(_http_url)]
Json = Annotated[Any, AfterValidator(_as_json)]
JsonObject = Annotated[dict[str, Any], AfterValidator(_as_json)]
