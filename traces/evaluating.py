"""Runs the Spec's evaluations on sampled traces, on a worker's event loop."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from time import monotonic
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, OperationalError

from engine.grading.grade import grade_and_record
from engine.logs.run_log import RunLog, Usage
from engine.model.calls import Calls
from engine.outbound import Outbound
from engine.play.context import PlayContext
from engine.play.endings import run_to_end
from runs.environment import WorkspaceEnvironment
from runs.queue import leases
from traces.evaluation_claims import EvaluationClaim, claim_due, store_evaluations
from workspaces.db.fair_pool import tenant
from workspaces.db.threads import in_thread

logger = logging.getLogger(__name__)

_AT_ONCE = 32
_POLL_SECONDS = 0.5
# This pause between claims leaves the loop and the database to tests.
_REST_SECONDS = 0.02


class TraceEvaluator:
    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound
        self._claims: dict[asyncio.Task[None], EvaluationClaim] = {}
        self._grading: set[asyncio.Task[None]] = set()
        self._woken = asyncio.Event()
        self._stopping = False

    def renew_leases(self) -> None:
        """Renew every held lease. No other method may be called from another thread."""
        if held := {claim.trace.id: claim.token for claim in self._claims.copy().values()}:
            leases.renew(held)

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()

    async def work(self) -> None:
        """Evaluate traces until `stop`, and then hand back those that have not ended."""
        tenant.set("traces")
        while not self._stopping:
            self._woken.clear()
            held = Counter[UUID](claim.trace.workspace_id for claim in self._claims.values())
            try:
                for claim in await in_thread(claim_due, _AT_ONCE - held.total(), held):
                    task = asyncio.create_task(self._evaluate(claim))
                    self._claims[task] = claim
                    task.add_done_callback(self._forget)
            except Exception as error:
                logger.warning("No traces were claimed; trying again shortly. %s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _POLL_SECONDS)
            await asyncio.sleep(_REST_SECONDS)
        for task in self._grading:
            task.cancel()
        if self._claims:
            await asyncio.wait(self._claims, timeout=5)

    async def _evaluate(self, claim: EvaluationClaim) -> None:
        tenant.set((claim.trace.workspace_id, "traces"))
        environment = WorkspaceEnvironment(
            claim.resources, self._outbound, claim.trace.assistant_id
        )
        calls = Calls(environment, claim.budget)
        # Only the grading may be cancelled, so that what it spent is always stored.
        grading = asyncio.create_task(_grade(claim, calls))
        self._grading.add(grading)
        await asyncio.wait([grading])
        self._grading.remove(grading)
        await _store(claim, claim.log, calls.usage())

    def _forget(self, task: asyncio.Task[None]) -> None:
        claim = self._claims.pop(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("The evaluations of run %s were lost.", claim.trace.id, exc_info=error)
        self._woken.set()


async def _grade(claim: EvaluationClaim, calls: Calls) -> None:
    """Write the grade in the claim's log. The trace's own time and ending stay as they were."""
    log = claim.log
    ending, total_ms = log.ending, log.timing.total_ms
    await run_to_end(
        PlayContext(claim.spec, calls, log),
        lambda: grade_and_record(log, claim.spec, None, calls, kept=claim.kept),
    )
    log.ending, log.timing.total_ms = ending, total_ms
    if log.status == "cancelled":
        log.status, log.reason = "running", ""


async def _store(claim: EvaluationClaim, log: RunLog, used: Usage) -> None:
    """Store the grade, retrying through a short outage of the database, since it was paid for."""
    give_up = monotonic() + settings.LEASE_SECONDS
    while True:
        try:
            return await in_thread(store_evaluations, claim, log, used)
        except (OperationalError, InterfaceError):
            if monotonic() > give_up:
                raise
            await asyncio.sleep(0.5)
