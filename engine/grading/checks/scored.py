"""Holds what the checks share that get a score and a reason from a judge or a service."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from engine.errors import RunError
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


class ScoredAnswer(NamedTuple):
    score: float
    reason: str
    says_failed: bool = False
    """The answer also holds `"pass": false`, as graders written for other tools give it."""


def read_score(answer: Any) -> ScoredAnswer | None:
    """Read an object whose `score` is a number from 0 to 1, quoted or not, or return None."""
    if not isinstance(answer, dict):
        return None
    score, reason = answer.get("score"), answer.get("reason")
    if isinstance(score, str) and _DECIMAL.fullmatch(score.strip()):
        score = float(score)
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    reason = reason if isinstance(reason, str) and reason else "No reason was given."
    return ScoredAnswer(score, reason, any(answer.get(key) is False for key in ("pass", "passed")))


class ScoredCheck(Check):
    @staticmethod
    def finding(scored: ScoredAnswer, threshold: float) -> Finding:
        reason = clip(scored.reason, _REASON_CHARACTERS)
        if scored.says_failed and scored.score >= threshold:
            raise RunError(f"The answer says that it failed, but scores {figure(scored.score)}.")
        actual = f"A score of {figure(scored.score)}."
        return Finding(scored.score >= threshold, reason, actual, scored.score)

    def wanted_score(self, threshold: float) -> str:
        return f"A score {'below' if self.negate else 'of at least'} {figure(threshold)}"

    def summary(self, result: EvaluationResult) -> str:
        who = self.name or f"The {self.type} check"
        return f"{who} scored {figure(result.score or 0)}: {clip(result.what_happened, 500)}"
