"""Gives a played run its verdict.

One failed check settles the verdict, whatever an errored one would have said, so `failed` wins
over `errored`. A run passes only if every check did.
"""

import asyncio
from typing import TYPE_CHECKING, Any

from engine.grading.checks.base import Check, Subject
from engine.grading.checks.running import decide, unchecked
from engine.grading.expectations import expectations
from engine.grading.expectations.results import expected_results
from engine.logs.run_log import EvaluationResult, RunLog
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import clip, counted, sentence

if TYPE_CHECKING:
    from engine.model.calls import Calls

FAILING_ENDINGS = ("step_limit", "waiting", "no_reply")
# The checks decide after these endings, but they are the likely cause of a failure.
_CAUSES: dict[str | None, str] = {
    "gave_up": "The simulated user gave up. ",
    "turn_limit": "The conversation reached its limit of turns. ",
}
_CALLS_MATCHED_ON_THE_LOOP = 30
_CHECKS_BETWEEN_PAUSES = 20


async def grade(
    log: RunLog,
    spec: Spec,
    case: Case | None,
    calls: "Calls",
    baseline: dict[str, Any] | None = None,
) -> None:
    """Fills in `evaluations`, `status`, `reason` and `checks_nothing`.

    Without a case, the log is a production turn's and only the Spec's evaluations apply.
    A log that comes in as `failed` stays so, with its reason.
    """
    checks: list[Check] = [*(case.evaluations if case else ()), *spec.evaluations]
    if case is None:
        checks = [check for check in checks if not check.needs_case]
    expects = case is not None and expects_something(case)
    log.checks_nothing = not checks and not expects
    if log.ending == "cancelled":
        log.status = "cancelled"
        return

    played = log.played
    if log.status != "failed" and (log.ending in ("error", "budget", None) or not played):
        log.status = "errored"
        log.reason = log.reason or "The run ended before the assistant took a turn."
        return

    replies = [turn.reply for turn in played if turn.reply is not None]
    subject = Subject(log, replies, spec, calls, case=case, baseline=baseline)
    results = [unchecked(check, subject) for check in checks]
    log.evaluations = list(results)
    if case and expects:
        if sum(1 for _ in log.tool_calls()) > _CALLS_MATCHED_ON_THE_LOOP:
            log.evaluations[:0] = await asyncio.to_thread(expected_results, log, spec, case)
        else:
            log.evaluations[:0] = expected_results(log, spec, case)
    failures = [_summary(each) for each in log.evaluations if each.outcome == "failed"]

    for count, (check, result) in enumerate(zip(checks, results, strict=True), start=1):
        if error := await decide(check, subject, result):
            log.hopeless = log.hopeless or error.hopeless
            if error.ending == "budget" and log.status != "failed":
                log.ending, log.status, log.reason = "budget", "errored", str(error)
                return
        elif result.outcome == "failed":
            failures.append(check.summary(result))
        if count % _CHECKS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
    _conclude(log, case, failures)


def expects_something(case: Case) -> bool:
    expects = (case.expect, *(message.expect for message in case.transcript))
    return bool(case.approve) or any(expectations(expect) for expect in expects if expect)


def _conclude(log: RunLog, case: Case | None, failures: list[str]) -> None:
    expected_ending = case.expect.get("ending") if case else None
    errored = next((each for each in log.evaluations if each.outcome == "errored"), None)
    if log.status == "failed" or (log.ending in FAILING_ENDINGS and log.ending != expected_ending):
        log.status, log.reason = "failed", log.reason or f"The run ended as {log.ending}."
    elif failures:
        others = len(failures) - 1
        more = f" ({counted(others, 'more check')} failed.)" if others else ""
        cause = "" if log.ending == expected_ending else _CAUSES.get(log.ending, "")
        log.status, log.reason = "failed", cause + failures[0] + more
    elif errored:
        log.status = "errored"
        log.reason = f"The check {errored.name} has no verdict. {errored.what_happened}"
    else:
        log.status, log.reason = "passed", ""


def _summary(result: EvaluationResult) -> str:
    expected, actual = clip(result.expected), clip(result.actual or "nothing")
    return sentence(f"{result.what_happened} Expected {expected}; found {actual}")
