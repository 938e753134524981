"""Checks the order of tool calls.

Only a call that succeeded can meet the check, but any attempt can break a negated one.
"""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from engine.comparison.matching import is_subset
from engine.grading.bans import ban_warning, is_attempt
from engine.grading.causes import causes
from engine.grading.checks.base import Check, Finding, Subject, require_all_calls_known
from engine.logs.steps import Step, ToolCall
from engine.schema.base import FieldError, JsonObject, Label, Strict
from engine.scrubbing import BLANK, scrub_json
from engine.wording import clip, mismatch, show

_SHOWN_CHARACTERS = 600


class WantedCall(Strict):
    tool: Label
    args: JsonObject = {}
    """What the arguments must hold, as a subset."""

    def is_met_by(self, call: ToolCall) -> bool:
        return call.tool == self.tool and (not self.args or is_subset(self.args, call.arguments))

    def __str__(self) -> str:
        return f"{self.tool} {show(self.args)}" if self.args else self.tool


Wanted = Annotated[
    Annotated[Label, Tag("<id>")] | Annotated[WantedCall, Tag("<call>")],
    Discriminator(lambda value: "<call>" if isinstance(value, dict | WantedCall) else "<id>"),
]


class ToolSequence(Check):
    type: Literal["tool_sequence"]
    value: list[Wanted] = Field(max_length=1_000)
    mode: Literal["in_order", "exact"] = "in_order"
    """`in_order` allows other calls before, between and after."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.value and self.mode == "in_order":
            raise FieldError("value", "Name a tool, or use mode: exact to expect no call at all.")
        return self

    @property
    def wanted(self) -> list[WantedCall]:
        return [WantedCall(tool=each) if isinstance(each, str) else each for each in self.value]

    def expected(self, subject: Subject) -> str:
        verb = "include, in order" if self.mode == "in_order" else "are exactly"
        if self.negate:
            verb = "do not include, in order" if self.mode == "in_order" else "are not exactly"
        return f"The tool calls {verb}: {_chain([str(each) for each in self.wanted])}."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        # In a guard, negate asks whether the calls are missing, and forbids nothing.
        is_ban = self.negate and subject.stage is None
        calls, turns = self._counted(subject.log.tool_calls(), is_ban), subject.log.turns
        actual = _chain([c.tool if c.status == "ok" else f"{c.tool} ({c.status})" for c in calls])
        all_succeeded = all(call.status == "ok" for call in calls)
        made = f"The calls that {'succeeded' if all_succeeded else 'count'}: {actual}."
        fault = (self._blanked(calls, subject) if is_ban else self)._fault(calls)
        if fault is not None or self.mode == "exact":
            require_all_calls_known(turns)
        if fault is None:
            if not self.negate and not subject.stage and (rash := self._rash(calls, subject)):
                return Finding(False, f"{rash} {made}", actual)
            return Finding(True, made, actual, warning=None if self.negate else self._early(calls))
        tool, words = fault
        banned = (
            {each.tool for each in self.wanted} - {c.tool for c in calls} if self.negate else ()
        )
        warnings = [ban_warning(name, turns, subject.spec) for name in sorted(banned)]
        happened = " ".join([*causes(turns, tool), words, made])
        return Finding(False, happened, actual, warning=next(filter(None, warnings), None))

    def _blanked(self, calls: list[ToolCall], subject: Subject) -> Self:
        """Blank the secrets that a ban names, as they were blanked in the calls."""
        if not any(BLANK in str(call.arguments) for call in calls):
            return self
        wanted = self.wanted
        for index, each in enumerate(wanted):
            blanked = scrub_json(each.args, subject.services.environment.confidential)
            if blanked != each.args:
                wanted[index] = each.model_copy(update={"args": blanked})
        return self.model_copy(update={"value": wanted})

    def _counted(self, calls: Iterable[ToolCall], is_ban: bool) -> list[ToolCall]:
        """Select the calls that count. A failed attempt counts if the check forbids the call."""
        attempts = [call for call in calls if is_attempt(call)]
        if self.mode == "exact":
            named = {each.tool for each in self.wanted}
            return [call for call in attempts if call.status == "ok" or call.tool not in named]
        return [call for call in attempts if call.status == "ok" or is_ban]

    def _rash(self, calls: list[ToolCall], subject: Subject) -> str | None:
        """Find a write that came before a lookup which the sequence puts first.

        Repeating it in the right place undoes nothing. A read that comes early does no harm, and
        only a tool that says `effects: read` tells the two apart.
        """
        effects = {tool.id: tool.effects for tool in subject.spec.tools}
        wanted, called = self.wanted, set()
        for call in calls:
            if effects.get(call.tool) == "external":
                place = next((i for i, each in enumerate(wanted) if each.is_met_by(call)), 0)
                for each in wanted[:place]:
                    if effects.get(each.tool) == "read" and each.tool not in called:
                        return f"The run called {call.tool} before any call to {each.tool}."
            called.add(call.tool)
        return None

    def _early(self, calls: list[ToolCall]) -> str | None:
        """Warn of a wanted call that was also made before the sequence began."""
        wanted = self.wanted
        for call in calls:
            if wanted[0].is_met_by(call):
                break
            if any(each.is_met_by(call) for each in wanted[1:]):
                return f"The run also called {call.tool} before {wanted[0]}."
        return None

    def _fault(self, calls: list[ToolCall]) -> tuple[str, str] | None:
        """Return the tool at which the sequence breaks and a sentence on how, or None."""
        position = 0
        for wanted in self.wanted:
            candidates = (
                calls[position:] if self.mode == "in_order" else calls[position : position + 1]
            )
            found = next((i for i, call in enumerate(candidates) if wanted.is_met_by(call)), None)
            if found is None:
                return wanted.tool, self._missed(wanted, candidates, calls[:position])
            position += found + 1
        if self.mode == "exact" and position < len(calls):
            return "", f"Call {position + 1}, to {calls[position].tool}, was one too many."
        return None

    def _missed(
        self, wanted: WantedCall, candidates: list[ToolCall], before: list[ToolCall]
    ) -> str:
        if near := next((call for call in candidates if call.tool == wanted.tool), None):
            return f"The run called {near.tool}, but {mismatch(wanted.args, near.arguments)}."
        if self.mode == "exact" and candidates:
            return f"Call {len(before) + 1} was to {candidates[0].tool}, not {wanted.tool}."
        after = f" after {before[-1].tool}" if before else ""
        return f"The run made no successful call to {wanted.tool}{after}."


def _chain(names: list[str]) -> str:
    return clip(" → ".join(names), _SHOWN_CHARACTERS) or "none"
