"""Defines the request that saves a turn as a test case."""

from typing import Any, Self

from pydantic import Field, model_validator

from engine.schema.base import FieldError, Label, Text
from testcases.recorded.recording import WantedChecks


class Saving(WantedChecks):
    name: Label | None = None
    """The name defaults to the first words of the turn's message."""
    turn: int | None = Field(None, ge=1, le=1_000_000)
    """This counts the run's `turns` from 1, and defaults to the last."""
    with_history: bool = True
    """Keep the conversation up to the turn, and not the turn alone."""
    made_up: dict[Label, Text] = {}
    """This maps a guard to a made-up value that replaces the real text that it redacted."""
    case: dict[str, Any] | None = None
    """This is the preview's case with your changes. It is saved in place of the proposed one."""

    @model_validator(mode="after")
    def _states_its_checks_once(self) -> Self:
        for field in ("expect", "evaluations"):
            if self.case is not None and getattr(self, field):
                raise FieldError(field, "Put this inside case, which is saved as it is.")
        return self
