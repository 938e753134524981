"""Defines the controls for tools. Arguments are rows, and the rest of their schema is kept."""

from typing import Any

from dashboard.assistants.sections.offers import Offers
from dashboard.nested import (
    NAME,
    Checkbox,
    Choice,
    Group,
    Line,
    Lines,
    Named,
    Node,
    Number,
    Paragraph,
    Rows,
    Value,
)
from dashboard.nested.evaluations import headers
from engine import limits
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.schema.tools import Tool

Data = dict[str, Any]

PASTED = "pasted"
VALUE_TYPES = {
    "string": "Text",
    "number": "Number",
    "integer": "Whole number",
    "boolean": "Yes or no",
}
_TYPES = VALUE_TYPES | {"array": "List", "object": "Object", "": "Other"}
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_EFFECTS = {"external": "Changes something", "read": "Only reads"}
_SERVED_BY = {"url": "A URL", "mcp": "An MCP server"}
_AT_A_URL = ("served_by", ["url", ""])
_IN_TESTS = {"stub": "Answered by a stub", "live": "Called for real"}


def tools(offers: Offers) -> list[Node]:
    source = [
        Line("url", "Server URL", size="part"),
        Line("name", "Name on the server", code=True, size="part"),
        headers(offers.secrets),
    ]
    tool = [
        Line("id", "Name", code=True, size="part", placeholder="lookup_order"),
        Choice("effects", "Effects", _EFFECTS, default="external", size="short"),
        Choice("case_runs", "In tests", _IN_TESTS, default="stub", size="short"),
        Paragraph("description", "Description", help="Tells the model when to use it."),
        _parameters(),
        Choice("served_by", "Runs at", _SERVED_BY, default="url", size="short"),
        Choice("method", "Method", _METHODS, default="POST", size="short", when=_AT_A_URL),
        Line(
            "url",
            "URL",
            size="part",
            help="Without one, your own page or code runs the tool.",
            when=_AT_A_URL,
        ),
        Group("mcp", "", source, when=("served_by", ["mcp"])),
        Number("timeout_seconds", "Time-out in seconds", placeholder="30", size="short", more=True),
        headers(offers.secrets, more=True, when=_AT_A_URL),
    ]
    return [
        Rows(
            "tools",
            "",
            Group(nodes=tool, split=_with_server, join=_without_server),
            noun="tool",
            title="id",
            gist="description",
            empty="No tools yet.",
        ),
        Paragraph(
            PASTED,
            "Or paste OpenAI's tool JSON",
            code=True,
            trim=True,
            placeholder='[{"type": "function", "function": {"name": …}}]',
            help="One tool or a list, added when you save. A tool of the same name is updated.",
        ),
        Number(
            "max_steps",
            "Model calls in one turn, at most",
            placeholder=str(limits.MODEL_CALLS_PER_TURN),
            size="short",
            more=True,
        ),
    ]


def _with_server(tool: Data) -> Data:
    return tool | {"served_by": "mcp" if "mcp" in tool else "url"}


def _without_server(tool: Data) -> Data:
    is_mcp = tool.pop("served_by", None) == "mcp"
    return {"mcp": {}} | tool if is_mcp else tool


def with_pasted_tools(spec: Data) -> Data:
    """Add the pasted tools. One that replaces a tool keeps what the JSON lacks, such as the URL."""
    if not (text := spec.pop(PASTED, "")):
        return spec
    try:
        pasted = read_json(text)
    except ValueError as error:
        raise Invalid.at(PASTED, f"This is not valid JSON: {error}") from None
    if isinstance(pasted, dict):
        pasted = pasted.get("tools", pasted.get("functions", pasted))
    listed = list(spec.get("tools", []))
    places = {tool.get("id"): place for place, tool in enumerate(listed)}
    for number, each in enumerate(pasted if isinstance(pasted, list) else [pasted], 1):
        try:
            tool = Tool.parse(each).dump()
        except Invalid as error:
            raise Invalid.at(PASTED, f"Tool {number}: {error}") from None
        if (place := places.get(tool["id"])) is None:
            listed.append(tool)
        else:
            listed[place] = _without(listed[place], "description", "parameters") | tool
    return spec | {"tools": listed}


def allowed_values() -> list[Node]:
    """Return the controls for `enum`, to be put in a row that has a `type` control."""
    label, numeric = "Allowed values, one on each line", ("type", ["number", "integer"])
    return [
        Lines("enum", label, when=("type", ["string"]), more=True),
        Lines("enum", label, name="numbers", entry=Number(), when=numeric, more=True),
    ]


def _parameters() -> Group:
    argument = [
        Line(NAME, "Argument", code=True, size="part"),
        Choice("type", "Type", _TYPES, default="string", size="short"),
        Line("description", "Meaning", size="part"),
        Checkbox("required", "Required", size="short"),
        *allowed_values(),
        Value("rules", "Further rules, as JSON Schema", rows=2, code=True, more=True),
    ]
    arguments = Named(
        "properties",
        "Arguments",
        Group(nodes=argument),
        noun="argument",
        boxed=True,
        empty="It takes no arguments.",
    )
    return Group("parameters", "", [arguments], split=_as_rows, join=_as_schema)


def _as_rows(schema: Data) -> Data:
    """Turn a schema into rows, keeping the order of `required` and its names that have no row."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    rows = {name: _as_row(each, name in required) for name, each in properties.items()}
    unlisted = [name for name in required if name not in properties]
    return schema | {"properties": rows, "required": (required, unlisted)}


def _as_row(schema: Any, required: bool) -> Data:
    row: Data = {"type": "", "required": required}
    if not isinstance(schema, dict):
        return row | {"rules": schema}
    shown = ["description"]
    if isinstance(schema.get("type"), str):
        shown += ["type", "enum"] if schema["type"] in ("string", "number", "integer") else ["type"]
    row |= {key: schema[key] for key in shown if key in schema}
    return row | {"rules": rest} if (rest := _without(schema, *shown)) else row


def _as_schema(data: Data) -> Any:
    rows = data.get("properties", {})
    before, unlisted = data.get("required", ([], []))
    wanted = [name for name, row in rows.items() if row.get("required")] + unlisted
    required = [name for name in dict.fromkeys(before + wanted) if name in wanted]
    properties = {name: _as_property(row) for name, row in rows.items()}
    schema = {"type": "object", **_without(data, "required"), "properties": properties}
    return schema | {"required": required} if required else schema


def _as_property(row: Data) -> Any:
    own = _without(row, "required", "rules", *([] if row.get("type") else ["type"]))
    rules = row.get("rules", {})
    if isinstance(rules, dict):
        return own | _without(rules, *own)
    return own if rules is True and own else rules


def _without(data: Data, *keys: str) -> Data:
    return {key: value for key, value in data.items() if key not in keys}
