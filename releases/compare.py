"""Compares two suite runs, or two runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args
from uuid import UUID

from assistants.snapshots import load_spec
from assistants.versions import spec_diff
from engine.errors import Invalid
from engine.logs.diffs import LogDiff, log_diff
from engine.logs.run_log import RunLog, Spend
from engine.logs.steps import Logged
from engine.money import Money
from engine.verdicts.sequential import RISK, Conclusion
from engine.verdicts.statistics import Passes, chance_of_drop
from releases.against.verdict import verdict_of
from runs.models import Run, SuiteRun
from runs.reading import log_of, results_of, suite_runs_of, summaries
from workspaces.db.bulk import chunks
from workspaces.errors import Conflict

# A comparison lists its cases in this order.
Change = Literal["regressed", "no_verdict", "improved", "added", "edited", "removed", "same"]

_EARLIER_RUNS_READ = 200
_COLUMNS = (
    *("case_name", "test_case_id", "case_hash", "status", "reason", "run_id", "repeats"),
    *("passed", "failed", "total_ms", "cost", "input_tokens", "output_tokens"),
    *("id", "played_in"),
)


class CaseSide(Logged):
    status: str
    reason: str
    passed: int
    runs: int
    """This counts the runs that passed or failed, and leaves out those that errored."""
    run: UUID
    output: str | None = None
    """This is the last reply, unless the change is `same`."""


class ComparedCase(Logged):
    name: str
    change: Change
    before: CaseSide | None
    after: CaseSide | None
    confirmed: bool = False
    """This is true for a regression that the repeats, or `against`, show is not luck."""
    verdict: Conclusion | None = None
    """This is what `against` found in the later suite run."""


class PerRun(Logged):
    """Holds means over the unedited cases that have a verdict on both sides. Null is unknown."""

    cost: Money | None
    latency_ms: int | None
    tokens: int | None


class SuiteSide(Logged):
    id: UUID
    version: int | None
    hash: str
    status: str
    partial: bool
    """It played only some cases, so one that it lacks may have been neither added nor removed."""
    per_run: PerRun


class Comparison(Logged):
    before: SuiteSide
    after: SuiteSide
    spec_diff: str
    """This is a unified diff of the two Specs as YAML. It is empty if they are the same."""
    counts: dict[Change, int]
    cases: list[ComparedCase]
    """Regressions are listed first."""


class RunSide(Spend):
    id: UUID
    name: str | None
    status: str
    reason: str
    total_ms: int


class RunDiff(LogDiff):
    before: RunSide
    after: RunSide
    spec_diff: str


def suite_run_before(suite: SuiteRun) -> SuiteRun:
    """Choose the newest of the earlier suite runs that have the most of this one's cases."""
    alike = suite_runs_of(suite.assistant, with_scheduled=suite.schedule_id is not None)
    earlier = alike.filter(id__lt=suite.id)
    ended = earlier.exclude(status__in=["running", "cancelled"]).defer("verdict")
    best, most = None, -1
    for other in ended[:_EARLIER_RUNS_READ]:
        if min(other.total, suite.total) > most:
            shared = sum(1 for old, new in _pairs(other, suite) if old and new)
            if shared > most:
                best, most = other, shared
    if best:
        return best
    raise Invalid.at("with", "There is no earlier suite run. Name one to compare with.", "required")


def compare(before: SuiteRun, after: SuiteRun) -> Comparison:
    pairs = list(_pairs(before, after))
    cases = [_compared(old, new) for old, new in pairs]
    _confirm(cases, after)
    cases.sort(key=lambda case: (get_args(Change).index(case.change), not case.confirmed))
    changed = [side for c in cases if c.change != "same" for side in (c.before, c.after) if side]
    for sides in chunks(changed):
        logged = summaries(after.workspace_id, [side.run for side in sides])
        for side in sides:
            side.output = logged.get(side.run, {}).get("output")
    alike = [pair for pair in pairs if _change(*pair) in ("regressed", "improved", "same")]
    # A result that was graded again used nothing but its checks' calls.
    alike = [(old, new) for old, new in alike if not old.played_in and not new.played_in]
    counts = Counter(case.change for case in cases)
    return Comparison(
        before=_suite_side(before, [old for old, _ in alike]),
        after=_suite_side(after, [new for _, new in alike]),
        spec_diff=_spec_diff(before, after),
        counts={change: counts[change] for change in get_args(Change)},
        cases=cases,
    )


def diff_runs(before: Run, after: Run) -> RunDiff:
    old, new = (
        RunSide.model_validate(vars(run) | {"name": run.case_name or None})
        for run in (before, after)
    )
    return RunDiff(
        **dict(log_diff(_log(before), _log(after))),
        before=old,
        after=new,
        spec_diff=_spec_diff(before, after),
    )


def _log(run: Run) -> RunLog:
    if log := log_of(run):
        return log
    raise Conflict(f"Run {run.id} has no log: it has not ended, or its log has expired.", "no_log")


def _spec_diff(before: Run | SuiteRun, after: Run | SuiteRun) -> str:
    if before.spec_hash == after.spec_hash:
        return ""
    old, new = (load_spec(each.workspace_id, each.spec_hash) for each in (before, after))
    return spec_diff(old, new)


def _pairs(before: SuiteRun, after: SuiteRun) -> Iterator[tuple[Any, Any]]:
    """Pair the cases of two suite runs by id, then by name, and then by content."""
    old, new = (list(results_of(s).values_list(*_COLUMNS, named=True)) for s in (before, after))
    for column in ("test_case_id", "case_name", "case_hash"):
        known = {getattr(row, column): row for row in old if getattr(row, column)}
        matches = [(known.pop(getattr(row, column), None), row) for row in new]
        yield from (pair for pair in matches if pair[0])
        taken = {match.run_id for match, _ in matches if match}
        old = [row for row in old if row.run_id not in taken]
        new = [row for match, row in matches if not match]
    yield from ((None, row) for row in new)
    yield from ((row, None) for row in old)


def _change(old: Any, new: Any) -> Change:
    if old is None or new is None:
        return "added" if old is None else "removed"
    if old.case_hash != new.case_hash:
        return "edited"
    if not {old.status, new.status} <= {"passed", "failed"}:
        return "no_verdict"
    if (old.played_in or old.id) == (new.played_in or new.id):
        # Both sides graded the same conversations, so only the checks can have made a difference.
        return "same" if old.status == new.status else "edited"
    if old.status != new.status:
        return "regressed" if new.status == "failed" else "improved"
    # With repeats, a case that fails on both sides can still have become much worse or better.
    was, now = _passes(old), _passes(new)
    if chance_of_drop(was, now) <= RISK:
        return "regressed"
    return "improved" if chance_of_drop(now, was) <= RISK else "same"


def _passes(row: Any) -> Passes:
    return Passes(row.passed, row.passed + row.failed)


def _compared(old: Any, new: Any) -> ComparedCase:
    before, after = (
        row
        and CaseSide(status=row.status, reason=row.reason, run=row.run_id, **_passes(row)._asdict())
        for row in (old, new)
    )
    name = (new or old).case_name
    return ComparedCase(name=name, change=_change(old, new), before=before, after=after)


def _confirm(cases: Sequence[ComparedCase], after: SuiteRun) -> None:
    verdict = verdict_of(after)
    outcomes = {case.name: case.verdict for case in verdict.cases} if verdict else {}
    for case in cases:
        case.verdict = outcomes.get(case.name) if case.after else None
        if case.change == "regressed" and case.before and case.after:
            was, now = (Passes(side.passed, side.runs) for side in (case.before, case.after))
            # These runs also singled the case out, so every case shares the risk.
            significant = chance_of_drop(was, now) <= RISK / len(cases)
            case.confirmed = significant or case.verdict == "regressed"


def _suite_side(suite: SuiteRun, rows: Sequence[Any]) -> SuiteSide:
    def mean(*columns: str) -> int | None:
        amounts = [(getattr(row, column), row.repeats) for row in rows for column in columns]
        if not rows or any(amount is None for amount, _ in amounts):
            return None
        return round(float(sum(amount / repeats for amount, repeats in amounts)) / len(rows))

    return SuiteSide(
        id=suite.id,
        version=suite.version_number,
        hash=suite.spec_hash,
        status=suite.status,
        partial=suite.partial,
        per_run=PerRun(
            cost=mean("cost"),
            latency_ms=mean("total_ms"),
            tokens=mean("input_tokens", "output_tokens"),
        ),
    )
