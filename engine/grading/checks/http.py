"""Asks the user's own service to grade the conversation."""

from typing import Literal

from engine import limits
from engine.errors import RunError
from engine.grading.checks.base import Finding, Subject
from engine.grading.checks.json_reply import json_in
from engine.grading.checks.scored import ScoredCheck, Threshold, read_score
from engine.grading.checks.transcript import transcript
from engine.logs.steps import Step
from engine.outbound.calls import send_json
from engine.schema.base import HttpUrl
from engine.schema.headers import Headers
from engine.scrubbing import scrub_json
from engine.wording import clip, quote


class Http(ScoredCheck):
    type: Literal["http"]
    url: HttpUrl
    headers: Headers = {}
    threshold: Threshold = 0.7

    @property
    def _address(self) -> str:
        """Return the URL without its query, which may hold a token."""
        return clip(self.url.partition("?")[0])

    def expected(self, subject: Subject) -> str:
        return f"{self.wanted_score(self.threshold)} from {self._address}."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        payload = {
            "transcript": transcript(subject),
            "output": subject.texts[-1] if subject.texts else None,
            "variables": subject.log.variables,
            "guard": subject.stage,
        }
        status, text = await send_json(
            subject.services.environment,
            "POST",
            self.url,
            headers=self.headers,
            payload=payload,
            timeout=limits.HTTP_CHECK_SECONDS,
        )
        if not 200 <= status < 300:
            raise RunError(f"{self._address} answered with status {status}: {quote(text)}")
        answer = scrub_json(json_in(text), subject.services.environment.confidential)
        if (scored := read_score(answer)) is None:
            raise RunError(
                f'{self._address} must answer with JSON that has a "reason" and a "score" '
                f"from 0 to 1. It answered: {quote(text)}"
            )
        return self.finding(scored, self.threshold)
