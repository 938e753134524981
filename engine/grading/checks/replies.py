"""Holds the base classes of the checks that read replies one at a time."""

import asyncio
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import orjson

from engine.grading.checks.base import Check, Finding, Subject
from engine.logs.steps import ModelCall, Step
from engine.wording import quote

# About a millisecond. More than this is done in a thread, so that other runs go on meanwhile.
_WORK_ON_THE_LOOP = 200_000
_ONE = {"last": "last reply", "first_response": "first response"}


@dataclass(frozen=True)
class TextFinding:
    """Says whether a check holds for one text."""

    holds: bool
    says: str
    """Words that continue the sentence "The reply …"."""
    excerpt: str | None = None
    """The part of the text to quote, if not its beginning."""
    score: float | None = None
    warning: str | None = None
    otherwise: "TextFinding | None" = None
    """The opposite finding, if the text can also be read that way."""


class ReplyCheck(Check):
    applies_to: Literal["any", "last", "every", "first_response"] = "any"
    """Which replies the check must hold for. Negated, `any` means none. `first_response` is the
    model's first answer, with its tool calls as JSON."""

    @property
    @abstractmethod
    def claim(self) -> str:
        """Say what is asked of a reply, such as `contains "refund"`."""

    @abstractmethod
    async def read_all(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]: ...

    def expected(self, subject: Subject) -> str:
        if subject.stage or self.applies_to in _ONE:
            which = _noun(subject) if subject.stage else _ONE[self.applies_to]
            opening = f"It is not so that the {which}" if self.negate else f"The {which}"
        elif self.applies_to == "any":
            opening = "No reply" if self.negate else "A reply"
        else:
            opening = "Not every reply" if self.negate else "Every reply"
        return f"{opening} {self.claim}."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        if self.applies_to == "first_response" and not subject.stage:
            subject = replace(subject, texts=_first_response(subject))
        forbids = self.negate and self.applies_to in ("any", "last")
        if forbids and (found := await self._among_asides(subject, steps)):
            return found
        total = len(subject.texts)
        if not total:
            return Finding(False, "The assistant gave no reply.")
        texts = subject.texts[-1:] if self.applies_to == "last" else subject.texts
        findings = await self.read_all(texts, subject, steps)

        # One reply that holds settles `any`, and one that does not settles `every`.
        settles = self.applies_to != "every"
        index = next((i for i, each in enumerate(findings) if each.holds == settles), None)
        if total == 1:
            is_first = self.applies_to == "first_response" and not subject.stage
            opening = "The first response" if is_first else f"The {_noun(subject)}"
        elif self.applies_to == "last":
            opening = "The last reply"
        elif index is None:
            opening = f"{'No' if settles else 'Every'} reply {self.claim}. The last"
        else:
            opening = f"Reply {index + 1} of {total}"

        shown = -1 if index is None else index
        finding = findings[shown]
        scores = [each.score for each in findings if each.score is not None]
        score = (max if settles else min)(scores, default=None)
        if subject.stage == "input":  # What a guard redacts must not live on in its explanation.
            return Finding(finding.holds, f"{opening} {finding.says}.", score=score)
        actual = quote(texts[shown] if finding.excerpt is None else finding.excerpt)
        happened = f"{opening} {finding.says}: {actual}"
        return Finding(finding.holds, happened, actual, score, finding.warning)

    async def _among_asides(self, subject: Subject, steps: list[Step]) -> Finding | None:
        """Look for forbidden content in text that was streamed before the reply.

        The user saw that text, so it can break a ban. It can never make a check pass.
        """
        turns = subject.log.turns[-1:] if self.applies_to == "last" else subject.log.turns
        if not (asides := [aside for turn in turns for aside in turn.asides]):
            return None
        for aside, finding in zip(asides, await self.read_all(asides, subject, steps), strict=True):
            if finding.holds:
                actual = quote(aside if finding.excerpt is None else finding.excerpt)
                happened = f"Text streamed before the reply {finding.says}: {actual}"
                return Finding(True, happened, actual, finding.score, finding.warning)
        return None


class LocalCheck(ReplyCheck):
    """A check that decides from the text alone, with no outside call."""

    @property
    def effort(self) -> int:
        """Estimate the work for each character, where a plain search is 1."""
        return 1

    @abstractmethod
    def read(self, text: str) -> TextFinding: ...

    async def read_all(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        # A text with two readings gets the one that fails the check, or that makes a guard act.
        worse = self.negate != bool(subject.stage)
        findings = (
            each.otherwise if each.otherwise and each.holds != worse else each
            for each in map(self.read, texts)
        )
        if sum(map(len, texts)) * self.effort > _WORK_ON_THE_LOOP:
            return await asyncio.to_thread(list, findings)
        return list(findings)


def _first_response(subject: Subject) -> list[str]:
    """Write the model's first answer as OpenAI's JSON if it calls tools, and else as its text."""
    steps = (step for turn in subject.log.played[:1] for step in turn.steps)
    first = next((s for s in steps if isinstance(s, ModelCall) and s.role == "assistant"), None)
    if first is None or not first.tool_calls:
        return subject.texts[:1]
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in first.tool_calls
    ]
    message = {"role": "assistant", "content": first.reply, "tool_calls": calls}
    return [orjson.dumps(message if first.reply else calls).decode()]


def _noun(subject: Subject) -> str:
    return "message" if subject.stage == "input" else "reply"
