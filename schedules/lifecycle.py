"""Moves every schedule on by a step: from its time, through filling and confirming, to its end."""

import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import InterfaceError, OperationalError

from engine.errors import OWN_ERROR
from runs.models import SuiteRun
from runs.results.totals import conclude
from schedules.confirming import confirm
from schedules.filling import end_filling, fill
from schedules.firing import due_schedules, fire_if_due
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound

logger = logging.getLogger(__name__)


def advance_schedules() -> None:
    """Take a bounded step for each workspace, so that no suite, however large, holds up another.

    A busy workspace waits for the next call.
    """
    for workspace_id, schedule_id in _one_each(due_schedules().values_list("workspace_id", "id")):
        with _on_its_own():
            fire_if_due(workspace_id, schedule_id)
    waiting = SuiteRun.everywhere.filter(
        finished_at=None, phase__in=["filling", "confirming"], schedule_id__isnull=False
    )
    for workspace_id, suite_id in _one_each(waiting.values_list("workspace_id", "id")):
        with _on_its_own():
            _advance(SuiteRun.objects.find(workspace_id, "assistant", id=suite_id))


@contextmanager
def _on_its_own() -> Iterator[None]:
    """Keep one workspace's trouble from stopping the others. Its step is tried again."""
    try:
        yield
    except (Busy, NotFound):
        pass
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("A schedule's step failed; trying again shortly.")


def _one_each(rows: Iterable[tuple[UUID, UUID]]) -> Iterable[tuple[UUID, UUID]]:
    """Pick one row for each workspace. Chance shares the turns, and keeps workers apart."""
    listed = list(rows)
    random.shuffle(listed)
    return dict(listed).items()


def _advance(suite: SuiteRun) -> None:
    still = SuiteRun.objects.by_id(suite.workspace_id, [suite.id]).filter(phase=suite.phase)
    try:
        if suite.phase == "confirming":
            confirm(suite)
        elif suite.phase == "filling":
            with locked(suite.workspace_id, wait=False):
                if still.exists():
                    fill(suite)
    except (Busy, NotFound, OperationalError, InterfaceError):
        raise
    except Exception:
        # It would fail in the same way next time, and the schedule would never fire again.
        logger.exception("A step of the scheduled suite run %s failed.", suite.id)
        with locked(suite.workspace_id, wait=False):
            for broken in still.all():
                if broken.phase == "filling":
                    end_filling(broken, error=OWN_ERROR)
                else:
                    conclude(broken, "errored", OWN_ERROR)
