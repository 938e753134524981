"""Decides, after each round of extra runs, whether a suite run needs more or has its verdict.

A step is one transaction that reads all it needs from the database, so any worker can take the
next one, whatever became of the worker that took the last.
"""

import logging
from collections import defaultdict

from django.db import InterfaceError, OperationalError

from assistants.versions import SpecVersion
from engine import limits
from engine.errors import OWN_ERROR
from engine.verdicts.sequential import CUT_SHORT, Decided, More, next_step
from releases.against.explanations import explain
from releases.against.opening import open_trials
from releases.against.sides import Sides
from releases.against.trials import (
    REFERENCE,
    RERUN,
    TrialState,
    trial_states,
    trials_of,
)
from releases.against.verdict import build_verdict, conclude_with_verdict
from releases.models import Trial
from runs.models import Run, SuiteRun
from runs.queue.enqueue import Entry, Queue
from runs.results.totals import conclude
from workspaces.db.bulk import update_rows
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound

logger = logging.getLogger(__name__)

# A step holds the workspace's lock and delays its worker's leases, so its size is bounded.
_CASES_PER_STEP = 500


def advance_verdicts() -> None:
    """Take one step for each suite run that is deciding.

    A busy workspace waits for the next call.
    """
    waiting = SuiteRun.everywhere.filter(finished_at=None, phase="deciding")
    for workspace_id, suite_id in list(waiting.values_list("workspace_id", "id")):
        still = SuiteRun.objects.by_id(workspace_id, [suite_id]).filter(phase="deciding")
        try:
            if not (found := still.select_related("assistant").first()):
                continue
            open_trials(found)
            with locked(workspace_id, wait=False):
                all_decided = any(map(_step, still.select_related("assistant")))
            if all_decided:
                # A decided trial never changes, so all of them are read without the lock.
                verdict = build_verdict(found)
                with locked(workspace_id, wait=False):
                    for suite in still.all():
                        conclude_with_verdict(suite, verdict)
        except (Busy, NotFound):
            continue
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            # It would fail in the same way next time, and every suite run must end.
            logger.exception("Deciding suite run %s failed.", suite_id)
            with locked(workspace_id):
                for suite in still.all():
                    conclude(suite, "errored", OWN_ERROR)


def _step(suite: SuiteRun) -> bool:
    """Decide some trials or queue their next runs, and say whether every trial is decided."""
    sides = Sides(suite)
    examined, pending = trials_of(suite).count(), trial_states(suite, pending=_CASES_PER_STEP)
    runs = Run.objects.of(suite.workspace_id).filter(suite_run=suite)
    room = limits.RUNS_PER_SUITE_RUN - runs.count() if pending else 0

    wanted: list[tuple[Entry, More]] = []
    decided = []
    for state in pending:
        step = _next(state, sides, examined=examined, room=room)
        if isinstance(step, More):
            room -= step.candidate + step.reference
            wanted.append((state.entry, step))
            continue
        trial = state.trial
        trial.outcome, trial.cut_short = step.outcome, step.cut_short
        trial.decayed, trial.checks = step.decayed, list(step.checks)
        trial.reason = explain(state, sides)
        written = ("id", "outcome", "cut_short", "decayed", "checks", "is_new", "trusted", "reason")
        decided.append({name: getattr(trial, name) for name in written})
    update_rows(Trial, suite.workspace_id, decided)

    if not trials_of(suite).filter(outcome="").exists():
        return True
    _queue(suite, sides.candidate, RERUN, [(entry, more.candidate) for entry, more in wanted])
    _queue(suite, sides.reference, REFERENCE, [(entry, more.reference) for entry, more in wanted])
    return False


def _next(state: TrialState, sides: Sides, *, examined: int, room: int) -> More | Decided:
    if sides.agent_was_replaced:
        state.interrupted = (
            f"One agent would answer for both sides, so version {sides.version.number} cannot be "
            "played. Name each revision, and serve each at its own URL or attach both."
        )
        return CUT_SHORT
    fits = sides.fits_reference(state.entry.case)
    state.trial.is_new |= not fits
    step = next_step(
        *state.records(sides),
        examined=examined,
        is_new=state.trial.is_new,
        fits_reference=fits,
        stored_tries=state.stored_tries,
    )
    if isinstance(step, More) and step.candidate + step.reference > room:
        state.interrupted = f"A suite run holds {limits.RUNS_PER_SUITE_RUN:,} runs at most."
    return CUT_SHORT if state.interrupted and isinstance(step, More) else step


def _queue(
    suite: SuiteRun, target: SpecVersion, purpose: str, wanted: list[tuple[Entry, int]]
) -> None:
    by_count = defaultdict(list)
    for entry, count in wanted:
        if count:
            by_count[count].append(entry)
    if by_count:
        queue = Queue(suite.assistant, target, suite, purpose)
        for count, entries in by_count.items():
            queue.add(entries, repeats=count)
        queue.open()
