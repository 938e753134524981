"""What a Spec defines by name. Each `check_` method yields what is wrong with a use of one."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from engine.errors import did_you_mean
from engine.schema.guards import LIMITS
from engine.schema.spec import Spec
from engine.schema.tools import Tool
from engine.wording import listing, quote

_NOT_OF_AN_AGENT = "An outside agent reports only its tool calls. Expect one with tool:ID instead."


class Names:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @cached_property
    def _declared(self) -> dict[str, Tool]:
        return {tool.id: tool for tool in self.spec.tools}

    @cached_property
    def _guards(self) -> dict[str, set[str]]:
        """The actions that each guard can take."""
        guards = self.spec.guards
        actions = {limit: {"block"} for limit in LIMITS if getattr(guards, limit)}
        actions |= {each.name: {each.action} for each in guards.input}
        # One that regenerates falls back on replacing.
        return actions | {each.name: {each.action, "replace"} for each in guards.output}

    def is_external(self, tool: str) -> bool:
        """Whatever an outside agent reports is external, unless it is declared to only read."""
        if tool in self._declared:
            return self._declared[tool].effects == "external"
        return self.spec.agent is not None or tool not in self.spec.built_in_tools

    def check_tool(self, tool: str, arguments: Iterable[str] = ()) -> Iterator[str]:
        if tool in self._declared:
            yield from _check_arguments(self._declared[tool], arguments)
        elif self.spec.agent is None and tool not in self.spec.built_in_tools:
            yield _unknown("tool", tool, [*self._declared, *self.spec.built_in_tools])

    def check_approval(self, tool: str) -> Iterator[str]:
        if tool in self.spec.approvals:
            return
        if tool in self._declared or tool in self.spec.built_in_tools:
            yield f"{tool} shows no approval card. Add it to the Spec's approvals, or remove this."
        else:
            yield _unknown("approval", tool, self.spec.approvals)

    def check_input(self, name: str) -> Iterator[str]:
        if name not in self.spec.inputs:
            yield _unknown("input", name, self.spec.inputs)

    def check_document(self, title: str) -> Iterator[str]:
        titles = [document.title for document in self.spec.knowledge]
        if self.spec.agent:
            yield _NOT_OF_AN_AGENT
        elif title not in titles:
            yield _unknown("document", title, titles)

    def check_guard(self, guard: str, action: str) -> Iterator[str]:
        if guard not in self._guards:
            yield _unknown("guard", guard, self._guards)
        elif action != "allow" and action not in self._guards[guard]:
            possible = listing(["allow", *sorted(self._guards[guard])], "or")
            yield f"The guard {guard} cannot {action}. Expect {possible}."

    def check_field(self, collection: str, field: str, *, compared: bool) -> Iterator[str]:
        if self.spec.agent:
            yield _NOT_OF_AN_AGENT
        elif collection not in self.spec.collections:
            yield _unknown("collection", collection, self.spec.collections)
        elif field not in (fields := self.spec.collections[collection].fields):
            yield _unknown("field", field, fields, owner=f"The collection {collection}")
        elif compared and fields[field].from_input:
            yield (
                f"{field} is filled from the form, so equals would only compare the case's own "
                "input with itself. Use present."
            )


def _check_arguments(tool: Tool, arguments: Iterable[str]) -> Iterator[str]:
    """An undeclared argument is a mistake if the schema forbids it, or has one much like it."""
    schema = tool.parameters
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}:
        return
    declared = schema.get("properties", {})
    extra = schema.get("additionalProperties")
    for name in dict.fromkeys(name for name in arguments if name not in declared):
        if extra is False or (extra is None and did_you_mean(name, declared)):
            yield _unknown("argument", name, declared, owner=f"The tool {tool.id}")


def _unknown(kind: str, name: str, known: Collection[str], owner: str = "The Spec") -> str:
    hint = did_you_mean(name, known) or f" It has {listing(list(known)) or 'none'}."
    return f"{owner} has no {kind} {quote(name)}.{hint}"
