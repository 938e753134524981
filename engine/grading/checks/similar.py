"""Compares a reply's meaning with a right answer, by embeddings."""

import asyncio
import math
from operator import mul
from typing import Literal

from pydantic import field_validator

from engine.comparison.normalization import LINES, normalize
from engine.errors import RunError
from engine.grading.checks.base import Subject
from engine.grading.checks.replies import ReplyCheck, TextFinding
from engine.grading.checks.scored import Threshold
from engine.logs.steps import Step
from engine.schema.base import Text
from engine.wording import figure, quote


class Similar(ReplyCheck):
    type: Literal["similar"]
    value: Text
    threshold: Threshold = 0.8
    """The least cosine similarity."""
    exact: bool = False
    """Embeds both texts as they are written, and leaves `{{placeholders}}`."""

    role = "embeddings"

    @field_validator("value")
    @classmethod
    def _has_a_meaning(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("Must not be empty.")
        return value

    @property
    def claim(self) -> str:
        return f"has a similarity of at least {figure(self.threshold)} to {quote(self.value)}"

    async def read_all(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        # Providers refuse to embed an empty text. It is similar to nothing.
        value = self.value
        if not self.exact:
            value, *texts = await asyncio.to_thread(list, map(_as_read, [value, *texts]))
        inputs = [value, *(text for text in texts if text.strip())]
        vectors = await subject.services.embed(inputs, steps)
        scores = {
            text: _cosine(vectors[0], vector) for text, vector in zip(inputs, vectors, strict=True)
        }
        return [self._finding(scores.get(text, 0)) for text in texts]

    def _finding(self, score: float) -> TextFinding:
        holds = score >= self.threshold
        says = f"has a similarity of {figure(score)} to {quote(self.value)}"
        shortfall = "" if holds else f", below {figure(self.threshold)}"
        return TextFinding(holds, says + shortfall, score=score)


def _as_read(text: str) -> str:
    return normalize(text, LINES) or text


def _cosine(one: list[float], other: list[float]) -> float:
    lengths = math.hypot(*one) * math.hypot(*other)
    if len(one) != len(other) or not 0 < lengths < math.inf:
        raise RunError("The embeddings cannot be compared: they are zero, or of different sizes.")
    # Rounded, so that the same text reaches a threshold of 1.
    return round(float(sum(map(mul, one, other))) / lengths, 6)
