"""Grades a stored conversation again, with no call to the assistant or the simulated user."""

from collections.abc import Mapping
from typing import Any

from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.grading.grade import grade_and_record
from engine.linting.problems import case_problems, spec_problems
from engine.logs.run_log import EvaluationResult, RunLog
from engine.logs.ungraded import ungraded
from engine.model.calls import Calls
from engine.play.caching import per_spec
from engine.play.context import PlayContext
from engine.play.endings import run_to_end
from engine.play.needs import is_offline
from engine.schema.case import Case
from engine.schema.spec import Spec

_spec_problems = per_spec(spec_problems, keep=128)


async def regrade_case(
    stored: RunLog,
    spec: Spec,
    case: Case,
    environment: RunEnvironment,
    *,
    kept: Mapping[int, EvaluationResult],
    budget: int | None = None,
    baseline: dict[str, Any] | None = None,
) -> RunLog:
    """Return a new log with the stored conversation and a fresh grade. This never raises.

    Its usage and total time are those of this grading alone. Checks on time, tokens and cost still
    measure the conversation as it was played.
    """
    log = ungraded(stored)
    log.timing = log.timing.model_copy(update={"total_ms": 0})
    log.offline = is_offline(spec, case)
    context = PlayContext(spec, Calls(environment, budget), log, case)

    async def work() -> None:
        if problems := [*_spec_problems(spec), *case_problems(spec, case)]:
            raise RunError(" ".join(map(str, problems[:10])))
        await grade_and_record(log, spec, case, context.calls, baseline, kept=kept)

    await run_to_end(context, work)
    return log
