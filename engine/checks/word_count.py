"""Bounds on the length of a reply. Words are what white space separates."""

from typing import Literal, Self

from pydantic import Field, model_validator

from engine.checks.replies import LocalCheck, Reading
from engine.schema.base import FieldError
from engine.wording import counted


class WordCount(LocalCheck):
    type: Literal["word_count"]
    min: int | None = Field(None, ge=0, le=10**9)
    max: int | None = Field(None, ge=0, le=10**9)

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max is None and not self.min:
            raise FieldError("max", "Give a max, or a min of 1 or more.")
        if self.max is not None and (self.min or 0) > self.max:
            raise FieldError("min", f"Must not be more than max, which is {self.max}.")
        return self

    @property
    def claim(self) -> str:
        if self.max is None:
            return f"has at least {counted(self.min or 0, 'word')}"
        lower = f"{self.min:,} to" if self.min else "at most"
        return f"has {lower} {counted(self.max, 'word')}"

    @property
    def effort(self) -> int:
        return 4

    def read(self, text: str) -> Reading:
        count = len(text.split())
        says = f"has {counted(count, 'word')}"
        if self.min is not None and count < self.min:
            return Reading(False, f"{says}, fewer than {self.min:,}")
        if self.max is not None and count > self.max:
            return Reading(False, f"{says}, more than {self.max:,}")
        return Reading(True, says)
