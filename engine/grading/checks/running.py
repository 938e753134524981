"""Runs one check: on a played run for grading, or on one text for a guard."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from engine import limits
from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.grading.checks.base import Check, Stage, Subject
from engine.grading.checks.placeholders import fill_check
from engine.logs.run_log import EvaluationResult, RunLog, Timing, Turn
from engine.logs.steps import ModelCall, Step, ToolCall
from engine.messages import Message
from engine.model.calls import Calls
from engine.model.structured import ask_for_object
from engine.schema.spec import Role, Spec

REDACTED = "[redacted]"
T = TypeVar("T")


@dataclass(frozen=True)
class RunServices:
    """Makes a check's calls with the Spec's models, and charges them to the run."""

    spec: Spec
    calls: Calls

    @property
    def environment(self) -> RunEnvironment:
        return self.calls.environment

    async def ask_judge(
        self,
        messages: list[Message],
        steps: list[Step],
        *,
        schema: dict[str, Any],
        read: Callable[[dict[str, Any] | None, str], T | None],
    ) -> T:
        judge = self.spec.choice("judge")
        return await ask_for_object(
            self.calls, "judge", judge, messages, steps, schema=schema, read=read
        )

    async def embed(self, texts: list[str], steps: list[Step]) -> list[list[float]]:
        return await self.calls.embed(self.spec.choice("embeddings"), texts, steps)


def unchecked(check: Check, subject: Subject) -> EvaluationResult:
    """Make a check's result. It starts as errored, so a check that is cut off never passes."""
    return EvaluationResult(
        name=check.name or check.type,
        type=check.type,
        outcome="errored",
        expected=check.expected(subject),
        what_happened="Not checked, because the run stopped first.",
    )


async def decide(check: Check, subject: Subject, result: EvaluationResult) -> RunError | None:
    """Run a check and fill in `result`. Return the error if the check could not decide."""
    try:
        if subject.stage is None:
            filled = fill_check(check, {**subject.spec.variables, **subject.log.variables})
            if filled is not check:
                check, result.expected = filled, filled.expected(subject)
        finding = await check.examine(subject, result.steps)
    except RunError as error:
        result.what_happened = str(error)
        return error
    passed = finding.holds != check.negate
    result.outcome = "passed" if passed else "failed"
    result.score = float(passed) if finding.score is None else finding.score
    result.what_happened = finding.what_happened
    result.actual = finding.actual
    result.warning = finding.warning
    return None


async def holds(
    check: Check, text: str, *, stage: Stage, turns: list[Turn], spec: Spec, calls: Calls
) -> tuple[EvaluationResult, RunError | None]:
    """Run a guard's check on a message or a candidate reply. `turns` ends with the current turn.

    Also returns the error that kept the check from deciding. A spent budget is raised instead.
    """
    log = RunLog(turns=turns, usage=calls.usage(), timing=_so_far(turns))
    subject = Subject(log, [text], spec, RunServices(spec, calls), stage)
    result = unchecked(check, subject)
    error = await decide(check, subject, result)
    if error and error.ending == "budget":
        raise error
    return result, error


def _so_far(turns: list[Turn]) -> Timing:
    steps = turns[-1].steps if turns else []
    asked = [step for step in steps if isinstance(step, ModelCall) and step.role == "assistant"]
    tools_ms = sum(step.duration_ms for step in steps if isinstance(step, ToolCall))
    return Timing(
        assistant_ms=tools_ms + sum(step.duration_ms for step in asked),
        first_token_ms=asked[-1].first_token_ms if asked else None,
    )


def redact(check: Check, text: str) -> str:
    """Blank what the check matches in a text.

    The whole text is blanked if no one part matches, or if too many do.
    """
    spans = [] if check.negate else sorted(islice(check.spans(text), limits.REDACTED_SPANS + 1))
    if len(spans) > limits.REDACTED_SPANS:
        return REDACTED
    kept: list[str] = []
    position = 0
    for start, end in spans:
        if start < end:
            if start >= position:
                kept.append(text[position:start])
            position = max(position, end)
    return REDACTED.join([*kept, text[position:]]) if kept else REDACTED


def roles_used(checks: Iterable[Check]) -> set[Role]:
    """Return the roles of the models that these checks call."""
    return {check.role for check in checks if check.role}
