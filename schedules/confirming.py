"""Runs a firing's failed cases again until each is decided, and then ends its suite run.

A step reads all it needs from the database and writes in one transaction, so any worker can take
the next one.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from engine import limits
from engine.verdicts import drops
from engine.verdicts.drops import Counts, Found
from engine.wording import clip, counted, listing, quote, sentence
from releases.against.trials import entry_of
from runs.models import Result, Run, SuiteRun
from runs.models.results import RECHECK, SCHEDULED
from runs.queue.enqueue import Entry, Queue
from schedules.diagnosis import build_diagnosis, conclude_with_diagnosis, findings_of
from schedules.filling import target_of_suite
from schedules.models import Finding
from schedules.records import open_finding
from workspaces.db.bulk import update_rows
from workspaces.db.locks import locked

_CASES_PER_STEP = 100
_WRITTEN = ("id", "outcome", "reruns", "first_round", "checks", "reason", "dropped_since")


def confirm(suite: SuiteRun) -> None:
    """Take the next step. It may raise Busy or NotFound."""
    still = SuiteRun.objects.by_id(suite.workspace_id, [suite.id]).filter(phase="confirming")
    undecided = findings_of(suite).filter(outcome="")
    if not undecided.exists():
        # Earlier records and decided findings never change, so they are read without the lock.
        opened = [open_finding(each) for each in _unexamined(suite)[:_CASES_PER_STEP]]
        if not opened and not undecided.exists():
            diagnosis = build_diagnosis(suite)
            with locked(suite.workspace_id, wait=False):
                for each in still.all():
                    conclude_with_diagnosis(each, diagnosis)
            return
        with locked(suite.workspace_id, wait=False):
            if still.exists():
                Finding.everywhere.bulk_create(opened, ignore_conflicts=True)
    with locked(suite.workspace_id, wait=False):
        if still.exists():
            _decide(suite, list(undecided.select_related("result__snapshot")))


def _unexamined(suite: SuiteRun) -> QuerySet[Result]:
    results = Result.objects.of(suite.workspace_id).filter(suite_run=suite)
    if last := findings_of(suite).values_list("id", flat=True).last():
        results = results.filter(id__gt=last)
    return results.filter(purpose=SCHEDULED, status="failed").order_by("id")


def _decide(suite: SuiteRun, findings: Sequence[Finding]) -> None:
    """Decide the findings that can be, and queue the re-runs that the others need."""
    runs = Run.objects.of(suite.workspace_id).filter(suite_run=suite).count()
    room, rounds = limits.RUNS_PER_SUITE_RUN - runs, _rounds(suite, findings)
    wanted: dict[int, list[Entry]] = defaultdict(list)
    decided: list[dict[str, Any]] = []
    for finding in findings:
        own = rounds[finding.result.case_name]
        counts = [_counts(each) for each in own]
        reruns = drops.total(counts)
        step = drops.next_step(
            Counts(*finding.record),
            _counts(finding.result),
            reruns,
            examined=suite.failed,
            streak=finding.streak,
            is_known=finding.dropped_since is not None,
        )
        obstacle = _obstacle(finding, own)
        if isinstance(step, int) and step > room:
            obstacle = f"A suite run holds {limits.RUNS_PER_SUITE_RUN:,} runs at most."
        if isinstance(step, int) and not obstacle:
            room -= step
            wanted[step].append(entry_of(finding.result))
            continue
        found = Found("undecided") if obstacle or isinstance(step, int) else step
        finding.outcome, finding.checks = found.outcome, list(found.checks)
        finding.reruns = list(reruns.tally.passes)
        finding.first_round = list(counts[0].tally.passes) if counts else []
        if found.outcome != "dropped":
            finding.dropped_since = None
        if found.outcome == "undecided" and not obstacle:
            obstacle = _why_undecided(own)
        finding.reason = _explained(finding, reruns, obstacle)
        decided.append({name: getattr(finding, name) for name in _WRITTEN})
    update_rows(Finding, suite.workspace_id, decided)
    if wanted:
        queue = Queue(suite.assistant, target_of_suite(suite), suite, RECHECK)
        for count, entries in wanted.items():
            queue.add(entries, repeats=count)
        queue.open()


def _rounds(suite: SuiteRun, findings: Sequence[Finding]) -> dict[str, list[Result]]:
    """Group the results of the re-runs by case name, oldest first."""
    names = [finding.result.case_name for finding in findings]
    results = Result.objects.of(suite.workspace_id).filter(
        assistant=suite.assistant_id, case_name__in=names, id__gt=suite.id
    )
    rounds = defaultdict(list)
    for result in results.filter(suite_run=suite, purpose=RECHECK).order_by("id"):
        rounds[result.case_name].append(result)
    return rounds


def _counts(result: Result) -> Counts:
    return Counts(result.passed, result.failed, result.errored, result.checks)


def _obstacle(finding: Finding, rounds: Sequence[Result]) -> str:
    """Say why the re-runs cannot decide the case, or nothing if they can."""
    if any(each.status == "cancelled" for each in rounds):
        return "One of its re-runs was cancelled."
    if any(each.evidence_key != finding.evidence_key for each in rounds):
        return "A provider or the baseline was changed meanwhile."
    return ""


def _why_undecided(rounds: Sequence[Result]) -> str:
    for each in rounds:
        if each.errored and not each.failed:
            return f"Too many re-runs errored: {clip(each.reason, 500)}"
    return "That may be a drop, but there are too few verdicts to confirm it."


def _explained(finding: Finding, reruns: Counts, obstacle: str) -> str:
    record = Counts(*finding.record)
    subject, before, now = "It", record.tally, reruns.tally
    if finding.checks:
        first, *others = finding.checks
        subject = f"The check {quote(first)}"
        before, now = record.tally_of(first), reruns.tally_of(first)
        obstacle = f"{listing([quote(each) for each in others])} dropped too." if others else ""
    said = [
        f"{subject} passed {before.passed} of {counted(before.runs, 'earlier run')}"
        if before.runs
        else "It has no earlier runs on this Spec"
    ]
    if finding.outcome == "dropped" and finding.streak:
        obstacle = f"It had failed its last {counted(finding.streak, 'run')} too. {obstacle}"
    if finding.dropped_since:
        obstacle = f"An earlier firing confirmed the drop. {obstacle}"
    if now.runs:
        said.append(f"and {'' if before.runs else 'passed '}{now.passed} of {now.runs} re-runs")
    return f"{', '.join(said)}. {sentence(obstacle) if obstacle else ''}".strip()
