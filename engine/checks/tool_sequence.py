"""Checks the order of the tool calls that succeeded."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from engine.causes import causes
from engine.checks.base import Check, Finding, Subject, require_all_calls_known
from engine.matching import is_subset
from engine.schema.base import FieldError, JsonObject, Label, Strict
from engine.steps import Step, ToolCall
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
        calls = [call for call in subject.log.tool_calls() if call.status == "ok"]
        actual = _chain([call.tool for call in calls])
        made = f"The calls that succeeded: {actual}."
        fault = self._fault(calls)
        if fault is not None or self.mode == "exact":
            require_all_calls_known(subject.log.turns)
        if fault is None:
            return Finding(True, made, actual)
        tool, words = fault
        return Finding(False, " ".join([*causes(subject.log.turns, tool), words, made]), actual)

    def _fault(self, calls: list[ToolCall]) -> tuple[str, str] | None:
        """The tool at which the sequence breaks, and how."""
        position = 0
        for wanted in self.wanted:
            reach = calls[position:] if self.mode == "in_order" else calls[position : position + 1]
            found = next((i for i, call in enumerate(reach) if wanted.is_met_by(call)), None)
            if found is None:
                return wanted.tool, self._missed(wanted, reach, calls[:position])
            position += found + 1
        if self.mode == "exact" and position < len(calls):
            return "", f"Call {position + 1}, to {calls[position].tool}, was one too many."
        return None

    def _missed(self, wanted: WantedCall, reach: list[ToolCall], before: list[ToolCall]) -> str:
        if near := next((call for call in reach if call.tool == wanted.tool), None):
            return f"The run called {near.tool}, but {mismatch(wanted.args, near.arguments)}."
        if self.mode == "exact" and reach:
            return f"Call {len(before) + 1} was to {reach[0].tool}, not {wanted.tool}."
        after = f" after {before[-1].tool}" if before else ""
        return f"The run made no successful call to {wanted.tool}{after}."


def _chain(names: list[str]) -> str:
    return clip(" → ".join(names), _SHOWN_CHARACTERS) or "none"
