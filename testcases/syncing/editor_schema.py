"""Builds the JSON Schema of `greenroom.yaml` for editors, from the models that validate
the file.
"""

from typing import Any

from pydantic import Field

from assistants.drafts import Slug
from engine.schema.base import Strict
from engine.schema.case import Case
from engine.schema.describing import Described
from engine.schema.spec import Spec

_MAY_BE_FILES = (
    ("Spec", "prompt"),
    ("Document", "text"),
    ("Document", "file_uri"),
    ("FilePart", "file_uri"),
)


class FileReference(Strict):
    file: str
    """A path from this file, inside the suite file's folder."""


class Suite(Strict):
    """A Greenroom suite file."""

    assistant: Slug = Field("", description="The assistant's slug.")
    spec: Spec | None = None
    tests: list[Case | FileReference] | None = None


def editor_schema() -> dict[str, Any]:
    schema = Suite.model_json_schema(schema_generator=Described)
    for model, name in _MAY_BE_FILES:
        fields = schema["$defs"][model]["properties"]
        fields[name] = {"anyOf": [fields[name], {"$ref": "#/$defs/FileReference"}]}
    schema["patternProperties"] = {r"^(x-|\$schema$)": {}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_as_typed(schema)}


def _as_typed(schema: Any) -> Any:
    """Let free text be typed as a bare number or boolean, as in `value: 42`."""
    if isinstance(schema, list):
        return [_as_typed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    loose = {key: _as_typed(value) for key, value in schema.items()}
    if loose.get("type") == "string" and loose.keys().isdisjoint(("const", "enum", "pattern")):
        loose["type"] = ["string", "number", "boolean"]
    return loose
