"""Holds the place of a check that an import lost, so that its case cannot pass without it."""

from typing import Literal

from engine.errors import RunError
from engine.grading.checks.base import Check, Finding, Stage, Subject
from engine.logs.steps import Step
from engine.schema.base import Text
from engine.wording import clip, sentence


class Unsupported(Check):
    type: Literal["unsupported"]
    reason: Text
    """What the check was, and why it was not carried over."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ()

    def expected(self, subject: Subject) -> str:
        return "The check is replaced, or removed."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        reason = sentence(clip(self.reason, 1_000))
        raise RunError(f"A check was not imported: {reason} Replace it, or remove it.")
