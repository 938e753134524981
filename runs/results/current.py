"""Keeps the few results under each evidence key that the gate still needs.

A result has `evidence_for` set from the moment it is queued until later ones say all that it
said. The gate reads only those that have it, so its work does not grow with history.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from runs.models import Result
from runs.results.rows import ResultRow
from workspaces.db.bulk import chunks

_WORST_FIRST = ("running", "failed", "errored", "passed")


class CurrentResult(NamedTuple):
    """Holds the columns of a `Result` that the gate reads."""

    id: UUID
    evidence_key: str
    status: str
    reason: str
    run_id: UUID
    suite_run_id: UUID | None
    passed: int
    failed: int
    trusted: bool
    short_of_repeats: bool
    test_case_id: UUID | None
    case_name: str
    case_hash: str


@dataclass(frozen=True, slots=True)
class Current:
    """Holds the results under one evidence key that the gate needs."""

    deciding: CurrentResult | None = None
    """This is the newest result that counts, or the worst of one suite run's that share the key."""
    failure: CurrentResult | None = None
    """This is the newest with more failed runs than its case allows, or cancelled after a failure.
    """
    success: CurrentResult | None = None
    """This is the newest result that counts and has a run that passed."""
    unproved: CurrentResult | None = None
    """This is an unproved pass that is newer than `deciding`."""


def is_unproved(status: str, trusted: bool, short_of_repeats: bool) -> bool:
    """Say whether a pass came through a test-only key's agent, or had too few repeats."""
    return status == "passed" and (not trusted or short_of_repeats)


def current_results(workspace_id: UUID, assistant_id: UUID, spec_hash: str) -> QuerySet[Result]:
    return Result.objects.of(workspace_id).filter(assistant=assistant_id, evidence_for=spec_hash)


def current_by_key(results: QuerySet[Result]) -> dict[str, Current]:
    return {key: _summed_up(rows) for key, rows in _by_key(results).items()}


def retire_older(workspace_id: UUID, ended: Sequence[ResultRow]) -> None:
    """Drops the results that these make needless. The caller holds the workspace's lock."""
    keys = defaultdict(set)
    for result in ended:
        if result.evidence_for:
            keys[result.assistant_id, result.evidence_for].add(result.evidence_key)
    needless = []
    for (assistant_id, spec_hash), touched in keys.items():
        for some in chunks(list(touched)):
            # One that is running may yet be cancelled, so it takes the place of no other.
            found = current_results(workspace_id, assistant_id, spec_hash).exclude(status="running")
            for over in _by_key(found.filter(evidence_key__in=some)).values():
                now = _summed_up(over)
                kept = (now.deciding, now.failure, now.success, now.unproved)
                needless += [row.id for row in over if row not in kept]
    for ids in chunks(needless):
        Result.objects.by_id(workspace_id, ids).update(evidence_for=None)


def _by_key(results: QuerySet[Result]) -> dict[str, list[CurrentResult]]:
    """Group results by key, sorting in Python, since ORDER BY would use an index of all results."""
    by_key = defaultdict(list)
    rows = map(CurrentResult._make, results.values_list(*CurrentResult._fields))
    for row in sorted(rows, key=attrgetter("id.int")):
        by_key[row.evidence_key].append(row)
    return by_key


def _summed_up(rows: Iterable[CurrentResult]) -> Current:
    counting, failure, success, unproved = [], None, None, None
    for row in rows:
        if row.failed and row.status != "passed":
            failure = row
        if is_unproved(row.status, row.trusted, row.short_of_repeats):
            unproved = row
        elif row.status == "failed" or (row.trusted and row.status != "cancelled"):
            counting.append(row)
            success, unproved = row if row.passed and row.trusted else success, None
    deciding = counting[-1] if counting else None
    if deciding and deciding.suite_run_id and len(counting) > 1:
        twins = (row for row in counting if row.suite_run_id == deciding.suite_run_id)
        deciding = min(twins, key=lambda row: _WORST_FIRST.index(row.status))
    return Current(deciding, failure, success, unproved)
