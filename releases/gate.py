"""The gate: whether the draft may be published, and if not, why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from assistants.drafts import draft_of, editing
from assistants.models import Assistant
from engine.lint import spec_problems
from releases.survey import Standing, survey
from runs.models import SuiteRun
from runs.presence import worker_warning
from runs.selection import SuiteRequest
from runs.starting import start_suite_run
from testcases.finding import cases_by_id
from workspaces.actors import Actor

State = Literal["open", "not_run", "running", "blocked"]

_NAMES_IN_A_REASON = 3


@dataclass(frozen=True)
class Gate:
    state: State
    reason: str
    standings: Sequence[Standing]
    failing: Sequence[Standing] = ()

    @property
    def counts(self) -> Counter[str]:
        return Counter(standing.status for standing in self.standings)


def gate_of(assistant: Assistant) -> Gate:
    standings = survey(assistant)
    failed, errored, running, missing = (
        [standing for standing in standings if standing.status == status]
        for status in ("failed", "errored", "running", "not_run")
    )
    failing = failed + errored
    if problems := spec_problems(draft_of(assistant)):
        return Gate("blocked", f"The draft has a problem. {problems[0]}", standings, failing)
    if running:
        reason = f"{_cases(running)} still running. {worker_warning() or ''}".strip()
        return Gate("running", reason, standings, failing)
    if failing:
        reasons = [f"{_cases(failed)} failed: {_names(failed)}."] if failed else []
        if errored:
            reasons.append(f"{_cases(errored)} errored, which is no verdict: {_names(errored)}.")
        return Gate("blocked", " ".join(reasons), standings, failing)
    if missing:
        return Gate("not_run", _why_missing(assistant, missing), standings)
    if not standings:
        return Gate("open", "There are no active cases, so nothing was tested.", standings)
    return Gate("open", f"{_cases(standings)} passed on this draft.", standings)


def run_missing(
    actor: Actor, assistant: Assistant, *, suite_id: UUID | None = None
) -> SuiteRun | None:
    """Start the cases that have no result yet. Under the lock, so that two callers pay once."""
    with editing(assistant):
        missing = [each.test_case_id for each in survey(assistant) if each.status == "not_run"]
        if not missing:
            return SuiteRun.objects.by_id(actor.workspace.id, filter(None, [suite_id])).first()
        request = SuiteRequest.model_construct(test_cases=missing)
        return start_suite_run(actor, assistant, request, suite_id=suite_id)


def _why_missing(assistant: Assistant, missing: Sequence[Standing]) -> str:
    ids = [standing.test_case_id for standing in missing[:1000]]
    if cases_by_id(assistant, ids).exclude(last_run_status="idle", recent=[]).exists():
        return (
            f"{_cases(missing)} not run since the draft, the case or a provider was changed: "
            f"{_names(missing)}."
        )
    return f"{_cases(missing)} not run yet: {_names(missing)}."


def _cases(standings: Sequence[Standing]) -> str:
    return "1 case" if len(standings) == 1 else f"{len(standings):,} cases"


def _names(standings: Sequence[Standing]) -> str:
    shown = ", ".join(f'"{standing.name}"' for standing in standings[:_NAMES_IN_A_REASON])
    more = len(standings) - _NAMES_IN_A_REASON
    return f"{shown} and {more:,} more" if more > 0 else shown
