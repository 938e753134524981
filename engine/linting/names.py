"""Looks up what a Spec defines by name. A `check_` method yields what is wrong with a use."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from engine.comparison.matchers import is_matcher
from engine.errors import did_you_mean
from engine.linting.arguments import argument_mistakes, value_mistakes
from engine.linting.matchers import dollar_keys, matcher_mistakes
from engine.schema.guards import LIMITS
from engine.schema.spec import Spec
from engine.schema.tools import Tool
from engine.wording import hidden_difference, listing, quote

_MISSPELT_FROM = 0.8  # difflib's ratio, which two swapped letters in six still reach.
_NOT_OF_AN_AGENT = "An outside agent reports only its tool calls. Expect one with tool:ID instead."


class Names:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @cached_property
    def _declared(self) -> dict[str, Tool]:
        return {tool.id: tool for tool in self.spec.tools}

    @cached_property
    def _guards(self) -> dict[str, set[str]]:
        """Return the actions that each guard can take."""
        guards = self.spec.guards
        actions = {limit: {"block"} for limit in LIMITS if getattr(guards, limit)}
        actions |= {each.name: {each.action} for each in guards.input}
        # One that regenerates falls back on replacing.
        return actions | {each.name: {each.action, "replace"} for each in guards.output}

    @cached_property
    def _dollar_keys(self) -> set[str]:
        return {key for tool in self.spec.tools for key in dollar_keys(tool.parameters)}

    def is_external(self, tool: str) -> bool:
        """Say whether a tool has effects.

        An outside agent's tools do, unless declared to only read.
        """
        if tool in self._declared:
            return self._declared[tool].effects == "external"
        return self.spec.target.runs_own_tools or tool not in self.spec.built_in_tools

    def check_tool(self, tool: str, calls: Iterable[dict[str, Any]] = ()) -> Iterator[str]:
        """Check that a tool exists, and that it could take each set of arguments in `calls`."""
        known = [*self._declared, *self.spec.built_in_tools]
        if tool not in known and not self.spec.target.runs_own_tools:
            yield _unknown("tool", tool, known)
        yield from dict.fromkeys(each for call in calls for each in self._check_call(tool, call))

    def _check_call(self, tool: str, arguments: dict[str, Any]) -> Iterable[str]:
        mistakes = list(matcher_mistakes(arguments, "arguments", self._dollar_keys))
        if mistakes or tool not in self._declared:
            return mistakes
        return argument_mistakes(self._declared[tool], arguments)

    def check_value(self, wanted: Any) -> Iterator[str]:
        """Check the matchers in a wanted value that no schema describes."""
        return matcher_mistakes(wanted, "value", self._dollar_keys)

    def check_ban(self, tool: str) -> Iterator[str]:
        """Check a banned tool's name.

        A Spec may list only some of an agent's tools, so only a near miss is a mistake.
        """
        if not self.spec.target.runs_own_tools or tool in self._declared:
            return
        known = [name.lower() for name in self._declared]
        if get_close_matches(tool[:100].lower(), known, cutoff=_MISSPELT_FROM):
            advice = "If the agent has both, add this one to the Spec's tools."
            yield f"{_unknown('tool', tool, self._declared)} {advice}"

    def check_approval(self, tool: str) -> Iterator[str]:
        # An attached agent decides for itself which of its calls need approval.
        if tool in self.spec.approvals or self.spec.target.runs_in_users_process:
            return
        if tool in self._declared or tool in self.spec.built_in_tools:
            yield f"{tool} shows no approval card. Add it to the Spec's approvals, or remove this."
        else:
            yield _unknown("approval", tool, self.spec.approvals)

    def check_sandbox(self) -> Iterator[str]:
        if self.spec.sandbox is None:
            yield "The Spec has no sandbox. Give it one, or name a class with --sandbox."

    def check_input(self, name: str) -> Iterator[str]:
        if name not in self.spec.inputs and not self.spec.target.runs_in_users_process:
            yield _unknown("input", name, self.spec.inputs)

    def check_document(self, title: str) -> Iterator[str]:
        titles = [document.title for document in self.spec.knowledge]
        if self.spec.target.runs_own_tools:
            yield _NOT_OF_AN_AGENT
        elif title not in titles:
            remarks = (hidden_difference(each, title) for each in titles)
            yield _unknown("document", title, titles) + next(filter(None, remarks), "")

    def check_guard(self, guard: str, action: str) -> Iterator[str]:
        if guard not in self._guards:
            yield _unknown("guard", guard, self._guards)
        elif action != "allow" and action not in self._guards[guard]:
            possible = listing(["allow", *sorted(self._guards[guard])], "or")
            yield f"The guard {guard} cannot {action}. Expect {possible}."

    def check_field(self, collection: str, field: str, wanted: Any) -> Iterator[str]:
        """Check a record's field. `wanted` is None if its value is not compared."""
        if self.spec.target.runs_own_tools:
            yield _NOT_OF_AN_AGENT
        elif collection not in self.spec.collections:
            yield _unknown("collection", collection, self.spec.collections)
        elif field not in (fields := self.spec.collections[collection].fields):
            yield _unknown("field", field, fields, owner=f"The collection {collection}")
        elif wanted is not None and fields[field].from_input:
            yield (
                f"{field} is filled from the form, so equals would only compare the case's own "
                "input with itself. Use present."
            )
        elif mistakes := list(matcher_mistakes(wanted, "field")):
            yield from mistakes
        elif is_matcher(wanted):
            schema = {"type": fields[field].type, "enum": fields[field].enum}
            found = value_mistakes(schema, wanted, field)
            yield from (f"The collection {collection} {each}" for each in found)


def _unknown(kind: str, name: str, known: Collection[str], owner: str = "The Spec") -> str:
    hint = did_you_mean(name, known) or f" It has {listing(list(known)) or 'none'}."
    return f"{owner} has no {kind} {quote(name)}.{hint}"
