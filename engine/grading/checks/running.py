"""Runs one check: on a played run for grading, or on one text for a guard."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from engine import limits
from engine.errors import RunError
from engine.grading.checks.base import Check, Stage, Subject
from engine.grading.checks.placeholders import fill_check
from engine.logs.run_log import EvaluationResult, RunLog, Timing, Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.schema.spec import Role, Spec

if TYPE_CHECKING:
    from engine.model.calls import Calls

REDACTED = "[redacted]"


def unchecked(check: Check, subject: Subject) -> EvaluationResult:
    """A result starts as errored, so that a check which is cut off is never a pass."""
    return EvaluationResult(
        name=check.name or check.type,
        type=check.type,
        outcome="errored",
        expected=check.expected(subject),
        what_happened="Not checked, because the run stopped first.",
    )


async def decide(check: Check, subject: Subject, result: EvaluationResult) -> RunError | None:
    """Fills in the result. Returns the error that kept the check from deciding, if one did."""
    try:
        if subject.stage is None:
            filled = fill_check(check, subject.spec.variables | subject.log.variables)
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
    check: Check, text: str, *, stage: Stage, turns: list[Turn], spec: Spec, calls: "Calls"
) -> tuple[EvaluationResult, RunError | None]:
    """A guard's `when`, on a message or a candidate reply. `turns` ends with the current turn.

    Also returns the error that kept the check from deciding. A spent budget is raised instead.
    """
    log = RunLog(turns=turns, usage=calls.usage(), timing=_so_far(turns))
    subject = Subject(log, [text], spec, calls, stage)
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
    """Blanks what matched. If that is no part in particular, or too many, it is the whole text."""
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
    """The models, besides the assistant's, that these checks call."""
    return {check.role for check in checks if check.role}
