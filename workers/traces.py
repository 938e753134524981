"""Assembles received spans on a thread of its own, which gives way to tests."""

import time

from runs.models import Lane
from traces.assembling import assemble_some, waiting_assistants
from traces.retention import drop_old_spans
from workers.timers import Job, JobThread

_TURN_SECONDS = 0.5


def _assemble() -> None:
    """Serve the waiting workspaces in turns for a moment, and come back at once for more."""
    waiting, until = waiting_assistants(), time.monotonic() + _TURN_SECONDS
    while waiting and time.monotonic() < until:
        for workspace_id, assistants in list(waiting.items()):
            started = time.monotonic()
            if assemble_some(workspace_id, assistants[0]):
                assistants.rotate(-1)
                ASSEMBLY.run_soon(ASSEMBLING)
                _give_way(time.monotonic() - started)
            else:
                assistants.popleft()
            if not assistants:
                del waiting[workspace_id]


def _drop_spans() -> None:
    until = time.monotonic() + _TURN_SECONDS
    while drop_old_spans():
        time.sleep(0.02)  # Others get the write lock meanwhile.
        if time.monotonic() > until:
            ASSEMBLY.run_soon(_DROPPING)
            break


def _give_way(worked: float) -> None:
    """While any test is under way, leave it three quarters of the process's time."""
    if Lane.everywhere.exists():
        time.sleep(min(1, 3 * worked))


ASSEMBLING, _DROPPING = Job(0.5, _assemble), Job(10, _drop_spans)
ASSEMBLY = JobThread("traces", ASSEMBLING, _DROPPING)
