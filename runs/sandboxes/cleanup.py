"""Sends `/end` for the runs whose worker or web process died while it played them."""

import asyncio
import logging
from datetime import timedelta
from typing import cast

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from assistants.snapshots import load_spec
from engine.errors import RunError
from engine.outbound import Outbound
from engine.play.tools.sandbox import UrlSandbox
from engine.schema.sandboxes import Sandbox
from runs.environment import WorkspaceEnvironment, WorkspaceResources
from runs.models import AbandonedSandbox
from workspaces.outbound import new_outbound

logger = logging.getLogger(__name__)

_AT_ONCE = 200
_MOST_TRIES = 5
_TIMEOUT_SECONDS = 10
_RETRY_AFTER = timedelta(seconds=30)


def end_abandoned_sandboxes() -> None:
    """Send what is due. A sandbox that does not answer is tried again, a few times."""
    due = AbandonedSandbox.everywhere.filter(due_at__lte=timezone.now())
    if not due.exists():  # Reading first spares SQLite's write lock.
        return
    with transaction.atomic():
        rows = list(due.order_by("due_at").select_for_update(skip_locked=True)[:_AT_ONCE])
        taken = AbandonedSandbox.everywhere.filter(id__in=[row.id for row in rows])
        taken.update(due_at=timezone.now() + _RETRY_AFTER, tries=F("tries") + 1)
    outbound = new_outbound()
    one_per_workspace = {row.workspace_id: row for row in rows}
    environments = {
        workspace_id: WorkspaceEnvironment(WorkspaceResources.of(row.workspace), outbound)
        for workspace_id, row in one_per_workspace.items()
    }
    sandboxes = []
    for row in rows:
        sandbox = cast(Sandbox, load_spec(row.workspace_id, row.spec_hash).sandbox)
        quick = sandbox.model_copy(update={"timeout_seconds": _TIMEOUT_SECONDS})
        sandboxes.append(UrlSandbox(environments[row.workspace_id], quick, row.attempt))
    ended = asyncio.run(_end_all(sandboxes, outbound))
    done = [
        row.id for row, ok in zip(rows, ended, strict=True) if ok or row.tries + 1 >= _MOST_TRIES
    ]
    AbandonedSandbox.everywhere.filter(id__in=done).delete()


async def _end_all(sandboxes: list[UrlSandbox], outbound: Outbound) -> list[bool]:
    try:
        return await asyncio.gather(*map(_end, sandboxes))
    finally:
        await outbound.close()


async def _end(sandbox: UrlSandbox) -> bool:
    try:
        await sandbox.end()
    except RunError as error:
        logger.warning("The sandbox of the abandoned run %s was not ended. %s", sandbox.run, error)
        return False
    return True
