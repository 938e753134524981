"""Asks a Python function in the user's own attached process to grade the conversation."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import StringConstraints

from engine.errors import RunError
from engine.grading.checks.base import Finding, Stage, Subject
from engine.grading.checks.scored import ScoredCheck, Threshold, read_score
from engine.grading.checks.transcript import transcript
from engine.logs.steps import Step
from engine.scrubbing import scrub_json
from engine.wording import show

_UNPINNED = "The Spec has no checks_revision, so the gate cannot tell when the checks change."


class Python(ScoredCheck):
    type: Literal["python"]
    function: Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,99}$")]
    """This names a function of the module that `--checks` names. It is never a path or code."""
    threshold: Threshold = 0.7

    needs_case = True  # The user's process is attached only for tests.

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ()

    def expected(self, subject: Subject) -> str:
        return f"{self.wanted_score(self.threshold)} from {self.function}()."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        environment, revision = subject.services.environment, subject.spec.checks_revision
        log = subject.log
        given = {
            "function": self.function,
            "output": subject.texts[-1] if subject.texts else None,
            "transcript": transcript(subject),
            "variables": {**subject.spec.variables, **log.variables},
            "state": log.sandbox.state if log.sandbox else None,
        }
        request = {"type": "check", "input": given}
        answer = await environment.ask_attached(["checks"], revision, request)
        answer = scrub_json(answer, environment.confidential)
        if answer.get("error") is not None:
            raise RunError(answer["error"])
        if (scored := read_score(answer.get("result"))) is None:
            raise RunError(
                f"{self.function}() must return True or False, a score from 0 to 1, or a dict "
                f'with a "score" and a "reason". It returned {show(answer.get("result"))}.'
            )
        finding = self.finding(scored, self.threshold)
        return finding if revision else replace(finding, warning=_UNPINNED)
