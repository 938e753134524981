"""Gives a played run its grade. Grading reads a log and changes nothing in it.

One failed check settles the verdict, whatever an errored one would have said, so `failed` wins
over `errored`. A run passes only if every check did.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engine.grading.checks.base import Check, Subject
from engine.grading.checks.running import RunServices, decide, unchecked
from engine.grading.expectations import expectations
from engine.grading.expectations.results import expected_results
from engine.logs.run_log import FAILING_ENDINGS, Ending, EvaluationResult, RunLog, Status
from engine.logs.ungraded import play_result, ungraded
from engine.model.calls import Calls
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import clip, counted, sentence

# The checks decide after these endings, but they are the likely cause of a failure.
_EARLY_ENDINGS: dict[str | None, str] = {
    "gave_up": "The simulated user gave up. ",
    "turn_limit": "The conversation reached its limit of turns. ",
}
_CALLS_MATCHED_ON_THE_LOOP = 30
_CHECKS_BETWEEN_PAUSES = 20


@dataclass(frozen=True)
class Grade:
    """What the checks found in a run, and the verdict that follows."""

    status: Status
    reason: str
    ending: Ending | None
    """The run's own ending, or `budget` if the money ran out during the checks."""
    evaluations: list[EvaluationResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    checks_nothing: bool = False
    refusing_provider: str | None = None
    """The name of a provider that refused a check's call for good, as for a wrong key."""
    error_code: str | None = None
    """This says whose money ran out during the checks, if any did."""


async def grade(
    log: RunLog,
    spec: Spec,
    case: Case | None,
    calls: Calls,
    baseline: dict[str, Any] | None = None,
    *,
    kept: Mapping[int, EvaluationResult] | None = None,
    on_stop: Callable[[Grade], None] | None = None,
) -> Grade:
    """Grade a log by what was played in it. Any earlier grade in the log is ignored.

    Without a case, the log is a production turn's and only the Spec's evaluations apply.
    `kept` holds results that still stand, by their check's place in `checks_of`; those checks are
    not run. If grading is cancelled or breaks, `on_stop` gets the grade so far, which is errored.
    """
    log, checks = ungraded(log), checks_of(spec, case)
    expects = case is not None and expects_something(case)
    found = Grade("errored", log.reason, log.ending, checks_nothing=not checks and not expects)
    if log.ending == "cancelled":
        return replace(found, status="cancelled")
    if log.status != "failed" and (log.ending in ("error", "budget", None) or not log.played):
        return replace(
            found, reason=log.reason or "The run ended before the assistant took a turn."
        )

    expected_ending = case.expect.get("ending") if case else None
    if log.ending in _EARLY_ENDINGS and log.ending != expected_ending:
        found.warnings.append(log.reason)
    replies = [turn.reply for turn in log.played if turn.reply is not None]
    services = RunServices(spec, calls)
    subject = Subject(log, replies, spec, services, is_test=case is not None, baseline=baseline)
    kept = kept or {}
    results = [kept.get(place) or unchecked(check, subject) for place, check in enumerate(checks)]
    found.evaluations.extend(results)
    try:
        if case and expects:
            found.evaluations[:0] = await _expected_results(log, spec, case)
        failures = [
            _summary(each)
            for each in found.evaluations
            if each.type == "expect" and each.outcome == "failed"
        ]
        for place, (check, result) in enumerate(zip(checks, results, strict=True)):
            if place not in kept and (error := await decide(check, subject, result)):
                found = replace(
                    found, refusing_provider=found.refusing_provider or error.refusing_provider
                )
                if error.ending == "budget" and log.status != "failed":
                    return replace(found, ending="budget", reason=str(error), error_code=error.code)
            elif result.outcome == "failed":
                failures.append(check.summary(result))
            if (place + 1) % _CHECKS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
    except BaseException:
        if on_stop:
            on_stop(found)
        raise
    status, reason = _verdict(log, expected_ending, found.evaluations, failures)
    return replace(found, status=status, reason=reason)


async def grade_and_record(
    log: RunLog,
    spec: Spec,
    case: Case | None,
    calls: Calls,
    baseline: dict[str, Any] | None = None,
    *,
    kept: Mapping[int, EvaluationResult] | None = None,
) -> None:
    """Grade a log that has just been played, or comes from `ungraded`, and write the grade in it.

    What playing found is saved in `log.play` first. If grading is cut off, the log keeps the
    results so far.
    """
    play = log.play = log.play or play_result(log)

    def record(found: Grade) -> None:
        log.status, log.reason, log.ending = found.status, found.reason, found.ending
        log.evaluations, log.checks_nothing = found.evaluations, found.checks_nothing
        log.warnings = list(dict.fromkeys([*found.warnings, *play.warnings]))
        log.refusing_provider = log.refusing_provider or found.refusing_provider
        log.error_code = log.error_code or found.error_code

    record(await grade(log, spec, case, calls, baseline, kept=kept, on_stop=record))


def checks_of(spec: Spec, case: Case | None) -> list[Check]:
    """List the checks that apply, in the order in which their results end `evaluations`."""
    if case is None:
        return [check for check in spec.evaluations if not check.needs_case]
    return [*case.evaluations, *spec.evaluations]


def expects_something(case: Case) -> bool:
    expects = (case.expect, *(message.expect for message in case.transcript))
    return bool(case.approve) or any(expectations(expect) for expect in expects if expect)


async def _expected_results(log: RunLog, spec: Spec, case: Case) -> list[EvaluationResult]:
    if sum(1 for _ in log.tool_calls()) > _CALLS_MATCHED_ON_THE_LOOP:
        return await asyncio.to_thread(expected_results, log, spec, case)
    return expected_results(log, spec, case)


def _verdict(
    log: RunLog, expected_ending: str | None, results: list[EvaluationResult], failures: list[str]
) -> tuple[Status, str]:
    """Return the run's status and the reason for it."""
    if log.status == "failed" or (log.ending in FAILING_ENDINGS and log.ending != expected_ending):
        return "failed", log.reason or f"The run ended as {log.ending}."
    if failures:
        others = len(failures) - 1
        more = f" ({counted(others, 'more check')} failed.)" if others else ""
        cause = "" if log.ending == expected_ending else _EARLY_ENDINGS.get(log.ending, "")
        return "failed", cause + failures[0] + more
    if errored := next((each for each in results if each.outcome == "errored"), None):
        return "errored", f"The check {errored.name} has no verdict. {errored.what_happened}"
    return "passed", ""


def _summary(result: EvaluationResult) -> str:
    expected, actual = clip(result.expected), clip(result.actual or "nothing")
    return sentence(f"{result.what_happened} Expected {expected}; found {actual}")
