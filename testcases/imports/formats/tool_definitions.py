"""Reads the definition of a tool that an imported file gives its model."""

from typing import Any

from engine.errors import Invalid
from engine.schema.tools import Tool


def read_tool(given: Any) -> dict[str, Any]:
    """Convert a tool in OpenAI's or Anthropic's format, or raise `Invalid`.

    No other field is copied, so a file cannot give the tool a URL.
    """
    fields = given.get("function", given) if isinstance(given, dict) else None
    if not isinstance(fields, dict):
        raise Invalid.at("", "a tool must be an object.")
    tool = {
        "id": fields.get("name"),
        "description": fields.get("description"),
        "parameters": fields.get("parameters") or fields.get("input_schema"),
    }
    return Tool.parse({key: value for key, value in tool.items() if value is not None}).dump()
