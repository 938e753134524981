"""Defines guards, which check users' messages and the model's replies before they pass."""

from typing import Literal, Self

from pydantic import Field, model_validator

from engine.grading.checks import Evaluation
from engine.schema.base import FieldError, Label, Strict, Text

DEFAULT_REPLY = "Sorry, I can't help with that."
# The limits act as guards of these names.
LIMITS = ("max_message_length", "max_turns")


class InputGuard(Strict):
    name: Label
    when: Evaluation
    """The guard acts on a message for which this holds."""
    action: Literal["block", "redact"] = "block"
    reply: Text = DEFAULT_REPLY


class OutputGuard(Strict):
    name: Label
    when: Evaluation
    """The guard acts on a reply for which this holds."""
    action: Literal["replace", "regenerate"] = "replace"
    reply: Text = DEFAULT_REPLY
    max_regenerations: int = Field(2, ge=1, le=10)


class Guards(Strict):
    input: list[InputGuard] = []
    output: list[OutputGuard] = []
    max_message_length: int | None = Field(None, ge=1, le=100_000_000)
    """Blocks a longer message, as a guard of this name."""
    max_turns: int | None = Field(None, ge=1, le=1_000_000)
    """Blocks every message after this many, as a guard of this name."""
    limit_reply: Text = DEFAULT_REPLY

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        taken = {name for name in LIMITS if getattr(self, name) is not None}
        for stage in ("input", "output"):
            for index, guard in enumerate(getattr(self, stage)):
                if guard.name in taken:
                    message = f'Another guard is named "{guard.name}".'
                    raise FieldError(f"{stage}.{index}.name", message)
                taken.add(guard.name)
        return self
