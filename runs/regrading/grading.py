"""Does a worker's part: reads a claimed run's stored conversation, and grades it."""

from typing import Any
from uuid import UUID

from engine.environment import RunEnvironment
from engine.grading.grade import checks_of
from engine.logs.run_log import EvaluationResult, RunLog
from engine.play.regrading import regrade_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from runs.models import Run
from runs.reading import logs
from runs.regrading.keys import kept_results
from runs.results.store import errored_log
from workspaces.db.threads import in_thread

_EXPIRED = "The conversation expired before it could be graded again. Run the case."


async def regrade_run(
    workspace_id: UUID,
    run_id: UUID,
    source_id: UUID,
    spec: Spec,
    case: Case,
    environment: RunEnvironment,
    *,
    budget: int | None,
    baseline: Any,
) -> RunLog:
    """Grade the conversation of the run `source_id`, and return the log of the run `run_id`."""
    stored, standing = await in_thread(_read, workspace_id, run_id, source_id)
    if stored is None:
        return errored_log(_EXPIRED)
    kept = {
        place: standing[place].model_copy(update={"name": check.name or check.type, "kept": True})
        for place, check in enumerate(checks_of(spec, case))
        if place in standing
    }
    return await regrade_case(
        stored, spec, case, environment, kept=kept, budget=budget, baseline=baseline
    )


def _read(
    workspace_id: UUID, run_id: UUID, source_id: UUID
) -> tuple[RunLog | None, dict[int, EvaluationResult]]:
    log = logs(workspace_id, [source_id]).get(source_id)
    runs = Run.objects.by_id(workspace_id, [run_id, source_id])
    keys = {
        id: rest for id, *rest in runs.values_list("id", "result__play_key", "result__check_keys")
    }
    if log is None or len(keys) < 2:
        return None, {}
    (old_play, old_checks), (new_play, new_checks) = keys[source_id], keys[run_id]
    # A preview may grade what was played otherwise, and its variables may then fill a check anew.
    if old_play != new_play:
        return log, {}
    return log, kept_results(log.evaluations, old_checks or (), new_checks or ())
