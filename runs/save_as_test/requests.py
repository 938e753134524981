from typing import Any, Self

from pydantic import Field, model_validator

from engine.grading.checks import Evaluation
from engine.schema.base import FieldError, Label, Strict, Text
from engine.schema.case import Expect


class Saving(Strict):
    name: Label | None = None
    """By default, the first words of the turn's message."""
    turn: int | None = Field(None, ge=1, le=1_000_000)
    """Counts the run's `turns` from 1. By default, the last."""
    with_history: bool = True
    """Keep the conversation up to the turn, and not the turn alone."""
    went_wrong: bool = False
    """Reproduce a bug: keep the messages and stubs, and expect only what the request states."""
    expect: Expect = {}
    """What must happen in the turn, laid over what was recorded."""
    evaluations: list[Evaluation] = []
    made_up: dict[Label, Text] = {}
    """By guard, a made-up value to stand where that guard redacted a real user's text."""
    case: dict[str, Any] | None = None
    """The preview's case with your changes. It is saved in place of the proposed one."""

    @model_validator(mode="after")
    def _states_its_checks_once(self) -> Self:
        for field in ("expect", "evaluations"):
            if self.case is not None and getattr(self, field):
                raise FieldError(field, "Put this inside case, which is saved as it is.")
        return self
