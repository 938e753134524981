"""Reads the runs from before a suite run that can spare a trial its re-runs."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import reduce
from typing import NamedTuple, TypedDict
from uuid import UUID

from django.utils import timezone

from engine.verdicts.check_counts import CheckCounts, added
from releases.against.sides import Sides
from releases.against.trials import REFERENCE, RERUN, entry_of
from releases.models import Trial
from runs.models import Result, SuiteRun
from runs.results.evidence import GRADING_RULES, EvidenceKeys

# Only so many of a case's newest results are read, so the work does not grow with its history.
RESULTS_READ = 30
# A case that is excused adds no runs of the version, so only age makes it be measured again.
OLDEST = timedelta(days=30)
_PURPOSES = ("ordinary", RERUN, REFERENCE)


class StoredRuns(TypedDict):
    """Counts a case's earlier runs, as `Trial.stored` holds them."""

    passed: int
    failed: int
    checks: CheckCounts
    """These three count the runs on the reference."""
    tries: int
    """This counts a new case's runs on the candidate, unless one of them passed."""


class _Row(NamedTuple):
    id: UUID
    played_in: UUID | None
    suite_run_id: UUID | None
    case_name: str
    purpose: str
    trusted: bool
    is_duplicate: bool
    grading_rules: int
    created_at: datetime
    passed: int
    failed: int
    checks: CheckCounts


def stored_runs(suite: SuiteRun, sides: Sides, failures: Iterable[UUID]) -> dict[UUID, StoredRuns]:
    """Count the earlier runs of each failed result's case.

    They are found by evidence key, so they had the same case, checks, judge and providers as a
    fresh run would have.
    """
    keys = EvidenceKeys(suite.assistant, sides.reference)
    found = {}
    for first in Result.objects.by_id(suite.workspace_id, failures).select_related("snapshot"):
        entry = entry_of(first)
        reference = _earlier(suite, first, keys.of(entry.case, entry.hash, entry.baseline).key)
        own = _earlier(suite, first, first.evidence_key) if sides.is_new(entry.hash) else []
        found[first.id] = StoredRuns(
            passed=sum(row.passed for row in reference),
            failed=sum(row.failed for row in reference),
            checks=reduce(added, (row.checks for row in reference), CheckCounts()),
            tries=0 if any(row.passed for row in own) else sum(row.failed for row in own),
        )
    return found


def _earlier(suite: SuiteRun, first: Result, evidence_key: str) -> list[_Row]:
    """List the results that count under the key, with each conversation once."""
    results = Result.objects.of(suite.workspace_id).filter(
        assistant=suite.assistant_id, evidence_key=evidence_key, id__lt=first.id
    )
    newest = results.order_by("-id").values_list(*_Row._fields)[:RESULTS_READ]
    since = timezone.now() - OLDEST
    by_conversation = {
        row.played_in or row.id: row
        for row in map(_Row._make, newest)
        if row.purpose in _PURPOSES and row.grading_rules == GRADING_RULES
        if row.trusted and not row.is_duplicate
        if row.suite_run_id != suite.id and row.created_at > since
    }
    # A failure that was only graded again must not be its own excuse.
    by_conversation.pop(first.played_in or first.id, None)
    return _without_decay(suite.workspace_id, list(by_conversation.values()))


def _without_decay(workspace_id: UUID, rows: Sequence[_Row]) -> list[_Row]:
    """Leave out the runs on a model that had gone bad, which would make a steady check waver."""
    failing = [row for row in rows if row.failed and row.suite_run_id]
    trials = Trial.objects.of(workspace_id).filter(
        suite_run__in={row.suite_run_id for row in failing},
        case_name__in={row.case_name for row in failing},
        decayed=True,
    )
    decayed = set(trials.values_list("suite_run_id", "case_name"))
    return [row for row in rows if (row.suite_run_id, row.case_name) not in decayed]
