"""Lists the tools that a Spec offers its model: its own, and the built-in ones."""

from dataclasses import dataclass
from typing import Any

from engine.messages import ToolDefinition
from engine.play.caching import per_spec
from engine.play.tools import forms, knowledge, saving
from engine.schema.spec import Spec
from engine.schema.tools import SAVE, SEARCH_KNOWLEDGE, SHOW_FORM, Tool


@dataclass(frozen=True)
class Toolbox:
    definitions: list[ToolDefinition]
    """The model is offered these definitions."""
    schemas: dict[str, dict[str, Any]]
    """Each tool's arguments must fit the schema under its name."""
    own: dict[str, Tool]


def _build(spec: Spec) -> Toolbox:
    if spec.target.runs_own_tools:  # The Spec lists an agent's tools only for cases to name.
        return Toolbox([], {}, {})
    offered = {tool.id: (tool.description, tool.parameters) for tool in spec.tools}
    if spec.knowledge:
        offered[SEARCH_KNOWLEDGE] = knowledge.describe(spec)
    if spec.inputs:
        offered[SHOW_FORM] = forms.describe(spec)
    schemas = {name: schema for name, (_, schema) in offered.items()}
    for name, collection in spec.collections.items():
        offered[SAVE + name] = saving.describe(name, collection)
        schemas[SAVE + name] = {}  # The field rules check a record, and name the one it breaks.
    definitions = [ToolDefinition(name, text, schema) for name, (text, schema) in offered.items()]
    return Toolbox(definitions, schemas, {tool.id: tool for tool in spec.tools})


toolbox_of = per_spec(_build, keep=128)
