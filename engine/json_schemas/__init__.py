"""The one owner of users' JSON Schemas: RE2 patterns, local references and bounded work."""

from typing import Annotated, Any

import orjson
from pydantic import AfterValidator

from engine.schema.base import JsonObject

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_NOTES = frozenset({"title", "description", "default", "examples", "format"})


def violations(schema: dict[str, Any], value: Any) -> list[str]:
    """The first few ways in which a value breaks a schema, each as a sentence.

    Raises RunError if that cannot be decided, as with references that go round in a circle.
    """
    if _plainly_fits(schema, value):
        return []
    from engine.json_schemas import validator

    return validator.violations(orjson.dumps(schema), value)


def _plainly_fits(schema: Any, value: Any) -> bool:
    """Accepts the usual tool call many times faster than the validator. False means "ask it"."""
    if not isinstance(schema, dict):
        return False
    is_object = isinstance(value, dict)
    for keyword, rule in schema.items():
        match keyword:
            case "type":
                fits = isinstance(rule, str) and type(value) in _TYPES.get(rule, ())
            case "properties" if is_object:
                fits = all(_plainly_fits(rule[key], value[key]) for key in value if key in rule)
            case "required" if is_object:
                fits = all(key in value for key in rule)
            case "additionalProperties" if is_object:
                fits = value.keys() <= schema.get("properties", {}).keys()
            case "items" if isinstance(value, list):
                fits = isinstance(rule, dict) and all(_plainly_fits(rule, item) for item in value)
            case "enum":
                fits = isinstance(value, str) and value in rule
            case _:
                fits = keyword in _NOTES
        if not fits:
            return False
    return True


def _is_usable(schema: dict[str, Any]) -> dict[str, Any]:
    from engine.json_schemas import validator

    validator.check(orjson.dumps(schema))
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(_is_usable)]
