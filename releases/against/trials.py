"""Which cases a suite run examines, and the evidence that each has gathered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet

from assistants.models import Assistant
from engine.schema.case import Case
from engine.sequential import Tally
from releases.against.sides import Sides
from releases.models import Trial
from runs.models import Result, SuiteRun
from runs.queueing import Entry
from workspaces.bulk import insert_rows
from workspaces.ids import new_id

# The purposes of the extra runs, on the candidate and on the reference.
RERUN, REFERENCE = "rerun", "reference"


@dataclass
class Side:
    tally: Tally = field(default_factory=Tally)
    run: UUID | None = None
    """One to read: on the candidate a failure, and on the reference a pass, if there is one."""
    error: str = ""


@dataclass
class Hearing:
    """A trial with all its runs so far."""

    trial: Trial
    candidate: Side
    reference: Side
    interrupted: str = ""
    """Why no more runs can be added to these."""

    @property
    def first(self) -> Result:
        return self.trial.result

    @property
    def ever_passed(self) -> bool:
        return bool(self.first.passed or self.candidate.tally.passed)

    @cached_property
    def entry(self) -> Entry:
        first = self.first
        case = Case.model_validate({"name": first.case_name, **first.snapshot.body})
        return Entry(case, first.case_hash, first.snapshot_id, first.test_case_id, first.baseline)


def trials_by_key(assistant: Assistant, spec_hash: str, against: str) -> dict[str, list[Trial]]:
    """Every trial of one Spec against another, oldest first, by its case's evidence key."""
    trials = Trial.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=spec_hash, against_hash=against, vouched=True
    )
    by_key = defaultdict(list)
    for trial in trials.order_by("id"):
        by_key[trial.evidence_key].append(trial)
    return dict(by_key)


def open_trials(suite: SuiteRun, sides: Sides) -> None:
    """One for each case that failed: now, or earlier on the same content and never excused.

    Without the second kind, a regression could be asked about until it passed once by luck.
    """
    on_this_spec = Result.objects.of(suite.workspace_id).filter(
        assistant=suite.assistant_id, spec_hash=suite.spec_hash, purpose="ordinary"
    )
    failures = on_this_spec.filter(status="failed", vouched=True)
    failed = set(failures.values_list("evidence_key", flat=True))
    earlier = trials_by_key(suite.assistant, suite.spec_hash, sides.version.hash)
    unsettled = {key for key in failed if key not in earlier or not earlier[key][-1].is_settled}
    condemned = {key for key, trials in earlier.items() if any(t.condemns for t in trials)}
    suspect = unsettled | condemned
    carried = _carried([earlier[key][-1] for key in unsettled if key in earlier])

    own = Result.objects.of(suite.workspace_id).filter(suite_run=suite, purpose="ordinary")
    columns = ("id", "case_name", "case_hash", "evidence_key", "status", "vouched")
    rows = [
        {
            "id": new_id(),
            "result_id": result.id,
            "case_name": result.case_name,
            "evidence_key": result.evidence_key,
            "vouched": result.vouched,
            "is_new": sides.is_new(result.case_hash),
            "carried": carried.get(result.evidence_key, []),
        }
        for result in own.order_by("id").values_list(*columns, named=True)
        if result.status == "failed"
        or (result.status == "passed" and result.evidence_key in suspect)
    ]
    shared = {"spec_hash": suite.spec_hash, "against_hash": sides.version.hash}
    insert_rows(
        Trial, suite.workspace_id, rows, assistant=suite.assistant, suite_run=suite, **shared
    )


def _carried(unsettled: Sequence[Trial]) -> dict[str, list[tuple[int, int]]]:
    """What trials that were cut short had found. Cancelling one must not throw that away."""
    if not unsettled:
        return {}
    wanted = {trial.id for trial in unsettled}
    suites = SuiteRun.objects.by_id(unsettled[0].workspace_id, {t.suite_run_id for t in unsettled})
    return {
        each.trial.evidence_key: [each.candidate.tally[:2], each.reference.tally[:2]]
        for suite in suites.exclude(status="running")
        for each in hearings_of(suite)
        if each.trial.id in wanted and each.trial.vouched
    }


def trials_of(suite: SuiteRun) -> QuerySet[Trial]:
    return Trial.objects.of(suite.workspace_id).filter(suite_run=suite).order_by("id")


def hearings_of(suite: SuiteRun, *, pending: int | None = None) -> list[Hearing]:
    """All of them, or only the first `pending` that have no outcome yet."""
    trials = trials_of(suite).select_related("result__snapshot")
    hearings = {
        trial.case_name: _opened(trial)
        for trial in (trials.filter(outcome="")[:pending] if pending else trials)
    }
    extra = Result.objects.of(suite.workspace_id).filter(
        suite_run=suite, purpose__in=[RERUN, REFERENCE]
    )
    if pending:
        extra = extra.filter(case_name__in=hearings)
    columns = ("case_name", "purpose", "evidence_key", "status", "reason", "run_id", "vouched")
    for row in extra.order_by("id").values_list(*columns, *Tally._fields, named=True):
        hearing = hearings[row.case_name]
        hearing.trial.vouched &= row.vouched
        side = hearing.candidate if row.purpose == RERUN else hearing.reference
        if row.purpose == RERUN and row.evidence_key != hearing.trial.evidence_key:
            hearing.interrupted = "A provider or the baseline was changed meanwhile."
            continue
        if row.status == "cancelled":
            hearing.interrupted = "One of its runs was cancelled."
        if row.errored and not row.failed:
            side.error = row.reason
        telling = (
            row.failed if row.purpose == RERUN else row.passed and not row.failed + row.errored
        )
        if telling or side.run is None:
            side.run = row.run_id
        side.tally = side.tally.plus(Tally(row.passed, row.failed, row.errored))
    return list(hearings.values())


def _opened(trial: Trial) -> Hearing:
    candidate, reference = trial.carried_tallies
    return Hearing(trial, Side(candidate), Side(reference))
