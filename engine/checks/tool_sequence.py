"""Checks the order of tool calls."""

from typing import Literal

from engine.checks.base import Check
from engine.schema.base import JsonObject, Strict


class WantedCall(Strict):
    tool: str
    args: JsonObject = {}


class ToolSequence(Check):
    type: Literal["tool_sequence"]
    value: list[str | WantedCall]
    mode: Literal["in_order", "exact"] = "in_order"
