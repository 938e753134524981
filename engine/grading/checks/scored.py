"""What the checks that are answered with a reason and a score have in common."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from engine.grading.checks.base import Check, Finding
from engine.logs.run_log import EvaluationResult
from engine.wording import clip, figure

_REASON_CHARACTERS = 4_000
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?|\.[0-9]+")


def _can_fail(threshold: float) -> float:
    if threshold == 0:
        raise ValueError("Must be more than 0: every score reaches 0, so the check cannot fail.")
    return threshold


Threshold = Annotated[float, Field(ge=0, le=1), AfterValidator(_can_fail)]


class Verdict(NamedTuple):
    score: float
    reason: str


def read_verdict(answer: Any) -> Verdict | None:
    """None unless the answer is an object whose `score` is a number from 0 to 1, quoted or not."""
    if not isinstance(answer, dict):
        return None
    score, reason = answer.get("score"), answer.get("reason")
    if isinstance(score, str) and _DECIMAL.fullmatch(score.strip()):
        score = float(score)
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    return Verdict(score, reason if isinstance(reason, str) and reason else "No reason was given.")


class ScoredCheck(Check):
    @staticmethod
    def finding(verdict: Verdict, threshold: float) -> Finding:
        reason = clip(verdict.reason, _REASON_CHARACTERS)
        actual = f"A score of {figure(verdict.score)}."
        return Finding(verdict.score >= threshold, reason, actual, verdict.score)

    def wanted_score(self, threshold: float) -> str:
        return f"A score {'below' if self.negate else 'of at least'} {figure(threshold)}"

    def summary(self, result: EvaluationResult) -> str:
        who = self.name or f"The {self.type} check"
        return f"{who} scored {figure(result.score or 0)}: {clip(result.what_happened, 500)}"
