"""Turns a server's tool definitions into a Spec's tools, and compares the two.

Only a name, a description and a schema are taken. A server's annotations, such as `readOnlyHint`,
are its own claims, so they never decide what runs in a test.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from engine.errors import Invalid
from engine.schema.mcp_servers import McpServer
from engine.schema.tools import SEARCH_KNOWLEDGE, SHOW_FORM, Tool
from engine.wording import clip, listing

_ID_LENGTH = 64
# The order of these lists means nothing, and some servers build them from sets.
_UNORDERED = ("required", "enum", "type")


@dataclass(frozen=True)
class ToolChange:
    """Says how a server's definition differs from the one that a Spec holds."""

    id: str
    url: str
    change: Literal["changed", "removed"]
    parts: list[str]
    """Each is `description`, `parameters`, or `parameters.NAME` for one argument."""
    message: str


@dataclass(frozen=True)
class SkippedTool:
    """Names a tool that the server lists, but that a Spec cannot hold."""

    name: str
    reason: str


def pinned_from(url: str, tools: Iterable[Tool]) -> list[Tool]:
    return [tool for tool in tools if tool.mcp and tool.mcp.url == url]


def as_tools(
    server: McpServer, offered: Sequence[dict[str, Any]], existing: Sequence[Tool]
) -> tuple[list[Tool], list[SkippedTool]]:
    """Make a tool of each definition. One that is pinned already keeps its id and settings."""
    pinned = {tool.mcp_name: tool for tool in pinned_from(server.url, existing)}
    taken = {SEARCH_KNOWLEDGE, SHOW_FORM, *(tool.id for tool in existing)}
    tools, skipped = [], []
    for name, definition in {each["name"]: each for each in offered}.items():
        kept = pinned[name].dump() if name in pinned else {"id": _free_id(name, taken)}
        source = {"mcp": server.dump() | {"name": name}}
        try:
            tools.append(Tool.parse(kept | _definition(definition) | source))
        except Invalid as error:
            skipped.append(SkippedTool(clip(name), clip(str(error), 500)))
        taken.add(kept["id"])
    return tools, skipped


def change_of(tool: Tool, offered: dict[str, Any] | None) -> ToolChange | None:
    """Compare a pinned tool with the server's definition, which is None if it has none."""
    assert tool.mcp is not None
    if offered is None:
        message = f"The MCP server no longer lists the tool that is pinned as {tool.id}."
        return ToolChange(tool.id, tool.mcp.url, "removed", [], message)
    theirs = _definition(offered)
    parts = ["description"] if theirs["description"] != tool.description else []
    old, new = _comparable(tool.parameters), _comparable(theirs["parameters"])
    before, after = _arguments(old), _arguments(new)
    names = [clip(name) for name in before | after if before.get(name) != after.get(name)]
    words = [*parts, *(f'argument "{name}"' for name in names)]
    parts += [f"parameters.{name}" for name in names]
    if old != new and not names:
        parts, words = [*parts, "parameters"], [*words, "schema"]
    if not parts:
        return None
    message = f"The MCP server's definition of {tool.id} differs from the pinned one in its "
    return ToolChange(tool.id, tool.mcp.url, "changed", parts, f"{message}{listing(words)}.")


def _definition(offered: dict[str, Any]) -> dict[str, Any]:
    # Providers refuse an object's schema that has no `properties`.
    schema = {"type": "object", "properties": {}} | offered["inputSchema"]
    return {"description": offered.get("description") or "", "parameters": schema}


def _arguments(schema: dict[str, Any]) -> dict[str, Any]:
    properties, required = schema.get("properties"), schema.get("required")
    named = properties.items() if isinstance(properties, dict) else ()
    needed = set(required) if isinstance(required, list) else ()
    return {name: (each, repr(name) in needed) for name, each in named}


def _comparable(schema: Any, key: str = "") -> Any:
    if isinstance(schema, dict):
        said = (
            (k, v)
            for k, v in schema.items()
            if (k, v) not in (("required", []), ("properties", {}))
        )
        return {name: _comparable(value, name) for name, value in said}
    if isinstance(schema, list):
        return sorted(map(repr, schema)) if key in _UNORDERED else list(map(_comparable, schema))
    return schema


def _free_id(name: str, taken: set[str]) -> str:
    """Make an id that every provider takes. A server's names may be longer, and hold dots."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", plain):
        plain = f"mcp_{plain}"
    endings = ("" if number == 1 else f"_{number}" for number in count(1))
    ids = (plain[: _ID_LENGTH - len(ending)] + ending for ending in endings)
    return next(each for each in ids if each not in taken)
