"""Defines a recorded conversation, and what its user wants the case to check."""

from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import model_validator

from engine.grading.checks import Evaluation
from engine.logs.run_log import Turn
from engine.schema.base import FieldError, Strict
from engine.schema.case import Expect

ALONE = "The turn is saved alone, but it may have depended on the earlier ones."


class WantedChecks(Strict):
    went_wrong: bool = False
    """Reproduce a bug: keep the messages and stubs, and expect only what the request states."""
    forbid_calls: bool = False
    """With `went_wrong`, the case fails on any call to a tool that had an effect."""
    expect: Expect = {}
    """This says what must happen in the turn, and overrides what was recorded."""
    evaluations: list[Evaluation] = []

    @model_validator(mode="after")
    def _forbids_only_what_went_wrong(self) -> Self:
        if self.forbid_calls and not self.went_wrong:
            raise FieldError("forbid_calls", "This needs went_wrong too.")
        return self


@dataclass(frozen=True)
class RecordedSandbox:
    setup: Any
    """This is the setup of the case that was played, or None if the Spec's applied."""
    has_final_state: bool
    """The run ended with the chosen turn, and its sandbox then gave `state`."""
    state: Any


@dataclass
class Recording:
    turns: list[Turn]
    """The chosen turn is the last."""
    variables: dict[str, str]
    is_live: bool
    """The turns are from production or the bench, so what a guard redacted is not kept."""
    warnings: list[str] = field(default_factory=list)
    sandbox: RecordedSandbox | None = None
    """This is set if playing `turns` again would take the sandbox through the same states."""
    made_up_for: list[str] = field(default_factory=list)
    """A made-up value can replace the text that these guards redacted."""
    silent_guards: dict[int, set[str]] = field(default_factory=dict)
    """This maps a turn's index to the guards that acted but will not act on the remaining text."""
    is_from_outside: bool = False
    """Another app played the turns, so none of the Spec's guards ran and its tools may differ."""
    why_nothing_is_forbidden: str = ""

    @property
    def played(self) -> list[Turn]:
        return [turn for turn in self.turns if not turn.given]
