"""Reads the earlier record of a case that failed in a firing."""

from datetime import datetime
from itertools import takewhile

from engine.verdicts.drops import LONG_STREAK, RECORD_RESULTS, Counts, best_record, total
from releases.against.trials import REFERENCE, RERUN
from runs.models import Result
from runs.models.results import RECHECK, SCHEDULED
from schedules.models import Finding

# A firing's re-runs are left out: they are made only on bad nights, and would outweigh the rest.
_PURPOSES = ("ordinary", RERUN, REFERENCE, SCHEDULED)
_EXCUSED = ("flaky", "already_failing")


def open_finding(failure: Result) -> Finding:
    """Return an unsaved finding with the case's record.

    Results are found by evidence key, so they had the same Spec, case, providers and rules.
    """
    ours = {"assistant": failure.assistant_id, "evidence_key": failure.evidence_key}
    earlier = ours | {"id__lt": failure.id}
    results = Result.objects.of(failure.workspace_id).filter(
        **earlier, purpose__in=_PURPOSES, trusted=True, is_duplicate=False
    )
    results = results.exclude(suite_run=failure.suite_run_id).exclude(passed=0, failed=0)
    # The failures since its last pass may be the drop itself, whoever ran them.
    last_pass = results.filter(passed__gt=0).order_by("-id").values_list("id", flat=True).first()
    until_then = results.filter(id__lte=last_pass) if last_pass else results
    rows = until_then.values_list("id", "purpose", "status", *Counts._fields)
    ends = [list(rows.order_by(order)[:RECORD_RESULTS]) for order in ("id", "-id")]

    # A firing's failure joins the record only if it was excused, so no drop can become the norm.
    doubted = {row[0] for end in ends for row in end if row[1:3] == (SCHEDULED, "failed")}
    findings = Finding.objects.by_id(failure.workspace_id, doubted)
    doubted -= set(findings.filter(outcome__in=_EXCUSED).values_list("id", flat=True))
    records = [total(Counts(*row[3:]) for row in end if row[0] not in doubted) for end in ends]

    decided = Finding.objects.of(failure.workspace_id).filter(**earlier)
    last = decided.filter(outcome__in=["dropped", *_EXCUSED]).order_by("-id").first()
    since: datetime | None = None
    if last and last.outcome == "dropped":
        records.append(Counts(*last.record))
        if not results.filter(id__gt=last.id, status="passed").exists():
            since = last.dropped_since or last.created_at
    return Finding(
        id=failure.id,
        workspace_id=failure.workspace_id,
        assistant_id=failure.assistant_id,
        suite_run_id=failure.suite_run_id,
        result_id=failure.id,
        evidence_key=failure.evidence_key,
        record=list(best_record(records)),
        streak=_streak(failure),
        dropped_since=since,
    )


def _streak(failure: Result) -> int:
    """Count the failed runs since the last pass, as far as they matter. Re-runs count here."""
    results = Result.objects.of(failure.workspace_id).filter(
        assistant=failure.assistant_id,
        evidence_key=failure.evidence_key,
        id__lt=failure.id,
        purpose__in=(*_PURPOSES, RECHECK),
        is_duplicate=False,
    )
    latest = results.order_by("-id").values_list("passed", "failed")[:LONG_STREAK]
    return sum(failed for _, failed in takewhile(lambda counts: not counts[0], latest))
