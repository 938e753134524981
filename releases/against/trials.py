"""Gathers the runs that each trial has had."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial
from uuid import UUID

from django.db.models import QuerySet

from assistants.models import Assistant
from engine.schema.case import Case
from engine.verdicts.check_counts import FINISHES, CheckCounts, added
from engine.verdicts.sequential import Observations, Tally
from releases.against.sides import Sides
from releases.models import Trial
from runs.models import Result, SuiteRun
from runs.queue.enqueue import Entry

# The purposes of the extra runs, on the candidate and on the reference.
RERUN, REFERENCE = "rerun", "reference"


@dataclass
class Side:
    tally: Tally = field(default_factory=Tally)
    checks: CheckCounts = field(default_factory=dict)
    run: UUID | None = None
    """This run is the one to read: a failure on the candidate or a pass on the reference, if any.
    """
    error: str = ""

    def tally_of(self, check: str) -> Tally:
        passed, failed = self.checks.get(check, (0, 0))
        return Tally(passed, failed, self.tally.runs - passed - failed)


@dataclass
class TrialState:
    """Holds a trial and the counts of its runs so far, on each side."""

    trial: Trial
    candidate: Side
    reference: Side
    interrupted: str = ""
    """This says why the trial can get no more runs. It is empty if it can."""

    @property
    def first(self) -> Result:
        return self.trial.result

    @property
    def stored(self) -> Side:
        """Return the counts of the reference's runs from before this suite run."""
        stored = self.trial.stored
        return (
            Side(Tally(stored["passed"], stored["failed"]), stored["checks"]) if stored else Side()
        )

    @property
    def stored_tries(self) -> int:
        return int(self.trial.stored.get("tries", 0))

    @property
    def is_spared(self) -> bool:
        """Say whether the trial was settled by the version's stored runs, without fresh ones."""
        return (
            self.trial.is_settled and self.stored.tally.runs > 0 and not self.reference.tally.runs
        )

    @property
    def ever_passed(self) -> bool:
        return bool(self.first.passed or self.candidate.tally.passed)

    def records(self, sides: Sides) -> tuple[Observations, dict[str, Observations]]:
        """Return the counts for the case as a whole, and for each of its checks."""
        result, own, other, stored = self.first, self.candidate, self.reference, self.stored
        first = Side(Tally(result.passed, result.failed, result.errored), result.checks)
        passed = partial(sides.passed_when_published, result.case_hash)
        # A check that only the version reached has no verdict here, so nothing may excuse it.
        seen = added(added(first.checks, own.checks), other.checks or stored.checks)
        checks = {
            name: Observations(
                own.tally_of(name),
                other.tally_of(name),
                first.tally_of(name),
                passed_when_published=passed(name),
                stored=stored.tally_of(name),
            )
            for name, (_, failed) in seen.items()
            if failed or name != FINISHES
        }
        return Observations(own.tally, other.tally, first.tally, passed(), stored.tally), checks

    @cached_property
    def entry(self) -> Entry:
        return entry_of(self.first)


def entry_of(result: Result) -> Entry:
    """Return what is needed to run a result's case again."""
    case = Case.model_validate({"name": result.case_name, **result.snapshot.body})
    return Entry(case, result.case_hash, result.snapshot_id, result.test_case_id, result.baseline)


def trials_by_key(assistant: Assistant, spec_hash: str, against: str) -> dict[str, list[Trial]]:
    """Group the current trials of one Spec against another by evidence key, oldest first."""
    trials = Trial.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=spec_hash, against_hash=against, superseded=False
    )
    by_key = defaultdict(list)
    for trial in trials.order_by("id"):
        if trial.trusted:
            by_key[trial.evidence_key].append(trial)
    return dict(by_key)


def trials_of(suite: SuiteRun) -> QuerySet[Trial]:
    return Trial.objects.of(suite.workspace_id).filter(suite_run=suite).order_by("id")


def trial_states(suite: SuiteRun, *, pending: int | None = None) -> list[TrialState]:
    """Read the suite run's trials with their runs, or only the first `pending` undecided ones."""
    trials = trials_of(suite).select_related("result__snapshot")
    states = {
        trial.case_name: _opened(trial)
        for trial in (trials.filter(outcome="")[:pending] if pending else trials)
    }
    extra = Result.objects.of(suite.workspace_id).filter(
        suite_run=suite, purpose__in=[RERUN, REFERENCE]
    )
    if pending:
        extra = extra.filter(case_name__in=states)
    columns = ("case_name", "purpose", "evidence_key", "status", "reason", "run_id", "trusted")
    for row in extra.order_by("id").values_list(*columns, "checks", *Tally._fields, named=True):
        state = states[row.case_name]
        state.trial.trusted &= row.trusted
        side = state.candidate if row.purpose == RERUN else state.reference
        if row.purpose == RERUN and row.evidence_key != state.trial.evidence_key:
            state.interrupted = "A provider or the baseline was changed meanwhile."
            continue
        if row.status == "cancelled":
            state.interrupted = "One of its runs was cancelled."
        if row.errored and not row.failed:
            side.error = row.reason
        telling = (
            row.failed if row.purpose == RERUN else row.passed and not row.failed + row.errored
        )
        if telling or side.run is None:
            side.run = row.run_id
        side.tally = side.tally.plus(Tally(row.passed, row.failed, row.errored))
        side.checks = added(side.checks, row.checks)
    return list(states.values())


def _opened(trial: Trial) -> TrialState:
    candidate, reference = trial.carried_tallies
    own, other = trial.carried_checks or ({}, {})
    return TrialState(trial, Side(candidate, own), Side(reference, other))
