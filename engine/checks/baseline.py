"""Fails on a path of tool calls that the case's baseline has not seen."""

from typing import Literal

from engine.checks.base import Check, Finding, Stage, Subject
from engine.errors import RunError
from engine.steps import Step


class Baseline(Check):
    type: Literal["baseline"]
    mode: Literal["exact", "structural"] = "exact"

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ()

    def expected(self, subject: Subject) -> str:
        seen = "has not seen" if self.negate else "has seen"
        return f"The tool calls take a path that the baseline {seen}."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        raise RunError("This case has no baseline yet.")
