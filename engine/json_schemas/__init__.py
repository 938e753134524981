"""The one owner of users' JSON Schemas: RE2 patterns, local references and bounded work."""

from typing import Annotated, Any

import orjson
from pydantic import AfterValidator

from engine.schema.base import JsonObject


def violations(schema: dict[str, Any], value: Any) -> list[str]:
    """The first few ways in which a value breaks a schema, each as a sentence.

    Raises RunError if that cannot be decided, as with references that go round in a circle.
    """
    from engine.json_schemas import validator

    return validator.violations(orjson.dumps(schema), value)


def _is_usable(schema: dict[str, Any]) -> dict[str, Any]:
    from engine.json_schemas import validator

    validator.check(orjson.dumps(schema))
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(_is_usable)]
