"""Plays claimed runs, hundreds at a time, on one event loop."""

import asyncio
import contextlib
import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from time import monotonic
from uuid import UUID

import uvloop
from django.conf import settings
from django.db.backends.signals import connection_created

from engine.errors import OWN_ERROR
from engine.logs.run_log import RunLog
from engine.play.cases import run_case
from engine.schema.case import Case
from runs.agents.broker import ClientChannel, RequestBroker
from runs.environment import WorkspaceEnvironment
from runs.queue import pacing, presence
from runs.queue.claims import Claim
from runs.regrading.grading import regrade_run
from runs.results.store import FinishedRun, errored_log
from runs.sandboxes.attempts import attempt_name
from traces.evaluating import TraceEvaluator
from workers import maintenance
from workers.database import logging_errors, release_locks_if_frozen
from workers.dispatcher import Assignment, ClaimKey, Dispatcher, LoopReport
from workers.timers import Job, JobThread
from workers.tuning import tune_interpreter
from workspaces.db.fair_pool import tenant
from workspaces.db.threads import share_cpu_fairly
from workspaces.ids import new_id
from workspaces.outbound import new_outbound

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
# A finished run waits this long for others, so that they share a commit.
_GATHER_SECONDS = 0.01
# It waits longer while standby runs keep every slot filled.
_GATHER_AT_LEISURE_SECONDS = 0.1
# New runs get these turns of the loop to send a call, before the dispatcher competes for the GIL.
_STEPS_TO_SEND = 4
# After this a standby run goes back to the queue, since caps and providers may have changed.
_STANDBY_SECONDS = 2
_SHUTDOWN_GRACE_SECONDS = 2


class WorkerLoop:
    """Plays runs on an event loop.

    The dispatcher, leases and maintenance have their own threads.
    """

    def __init__(self) -> None:
        self._id = new_id()
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="loop", daemon=True)
        self._dispatcher_thread = ThreadPoolExecutor(1, thread_name_prefix="dispatcher")
        self._dispatcher = Dispatcher(
            settings.WORKER_CONCURRENCY,
            on_idle=partial(maintenance.FREQUENT.run_soon, maintenance.DECIDING),
        )
        self._outbound = new_outbound()
        self._evaluator = TraceEvaluator(self._outbound)
        self._heartbeat = JobThread(
            "leases",
            Job(settings.LEASE_SECONDS / 3, self._dispatcher.renew_leases),
            Job(settings.LEASE_SECONDS / 3, self._evaluator.renew_leases),
            Job(presence.SEEN_EVERY_SECONDS, partial(presence.note_alive, self._id)),
        )
        self._broker = RequestBroker()
        self._playing: dict[ClaimKey, asyncio.Task[RunLog]] = {}
        self._standby: dict[UUID, deque[tuple[float, Claim]]] = {}  # Each has its expiry, by lane.
        self._report = LoopReport()
        self._woken, self._idle, self._slot_free = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._stopping = False

    def start(self) -> None:
        connection_created.connect(release_locks_if_frozen)
        self._thread.start()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self._woken.set)

    def stop(self) -> None:
        """Stop claiming, and hand back what does not end within moments."""
        self._stopping = True
        self.wake()
        self._thread.join(_SHUTDOWN_GRACE_SECONDS + 10)

    def _run(self) -> None:
        import_module("genai_prices.data")  # It loads slowly, so no run should wait for it.
        tune_interpreter()
        share_cpu_fairly(self._loop)
        for jobs in (self._heartbeat, *maintenance.THREADS):
            jobs.start()
        self._loop.run_until_complete(self._work())
        self._heartbeat.stop()
        with logging_errors():
            presence.note_gone(self._id)
        for jobs in maintenance.THREADS:
            jobs.stop()
        with logging_errors():
            maintenance.SENDER.stop()

    async def _work(self) -> None:
        evaluating = asyncio.create_task(self._evaluator.work())
        while not self._stopping:
            if self._report.frees_slots:
                await self._dispatch(self._dispatcher.refill)
            self._woken.clear()
            self._return_standby(lambda until, _: until < monotonic())
            if not (await self._dispatch(self._dispatcher.store_and_claim)).ask_again:
                await self._gather()
        self._evaluator.stop()
        await self._shut_down()
        await evaluating
        await self._broker.close()
        await self._outbound.close()

    async def _gather(self) -> None:
        await _wait(self._woken, _TICK_SECONDS)
        if self._report.finished and not self._report.frees_slots:
            self._slot_free.clear()
            await _wait(self._slot_free, _GATHER_AT_LEISURE_SECONDS)
        if self._report.finished:
            await _wait(self._idle, _GATHER_SECONDS)

    async def _dispatch(self, step: Callable[[LoopReport], Assignment]) -> Assignment:
        report, self._report = self._report, LoopReport()
        report.waiting = pacing.waiting_calls()
        assignment = await self._loop.run_in_executor(self._dispatcher_thread, step, report)
        dropped = set(assignment.drop)
        for key in dropped & self._playing.keys():
            self._playing[key].cancel()
        if dropped:
            self._return_standby(lambda _, claim: claim.key in dropped)
        for claim in assignment.play:
            if claim.standby:
                line = self._standby.setdefault(claim.lane.id, deque())
                line.append((monotonic() + _STANDBY_SECONDS, claim))
            else:
                self._start(claim)
        for _ in range(_STEPS_TO_SEND if assignment.play else 0):
            await asyncio.sleep(0)
        return assignment

    def _start(self, claim: Claim) -> None:
        task = self._playing[claim.key] = self._loop.create_task(self._play(claim))
        task.add_done_callback(partial(self._collect, claim))
        self._idle.clear()

    async def _play(self, claim: Claim) -> RunLog:
        lane = claim.lane
        tenant.set(lane.workspace_id)
        client = ClientChannel(self._broker, lane.workspace_id, lane.assistant_id, claim.run_id)
        environment = WorkspaceEnvironment(
            claim.resources, self._outbound, lane.assistant_id, lane.providers, client
        )
        case = Case.model_validate(claim.case)
        options = {"budget": claim.budget, "baseline": claim.baseline}
        if source := claim.regrade_source:
            return await regrade_run(
                lane.workspace_id, claim.run_id, source, claim.spec, case, environment, **options
            )
        return await run_case(
            claim.spec, case, environment, **options, attempt=attempt_name(*claim.key)
        )

    def _collect(self, claim: Claim, task: asyncio.Task[RunLog]) -> None:
        if task.cancelled():
            log = _cancelled_log()
        elif error := task.exception():
            logger.error("Run %s broke.", claim.run_id, exc_info=error)
            log = errored_log(OWN_ERROR)
        else:
            log = task.result()
        self._report.finished.append(FinishedRun(*claim.key, log))
        del self._playing[claim.key]
        if successor := self._successor(claim, log):
            self._report.successors[claim.key] = successor
            self._start(successor)
        else:
            self._slot_free.set()
        self._woken.set()
        if not self._playing:
            self._idle.set()

    def _successor(self, ended: Claim, log: RunLog) -> Claim | None:
        """Take the standby run that gets the freed slot.

        After an error, return them all to the queue.
        """
        line = self._standby.get(ended.lane.id)
        if line and (log.status in ("errored", "cancelled") or self._stopping):
            self._return_standby(lambda _, claim: claim.lane.id == ended.lane.id)
            return None
        return line.popleft()[1] if line else None

    def _return_standby(self, is_unwanted: Callable[[float, Claim], bool]) -> None:
        lines, self._standby = self._standby, {}
        for lane_id, line in lines.items():
            for until, claim in line:
                if is_unwanted(until, claim):
                    self._report.returned.append(FinishedRun(*claim.key, _cancelled_log()))
                else:
                    self._standby.setdefault(lane_id, deque()).append((until, claim))

    async def _shut_down(self) -> None:
        self._return_standby(lambda *_: True)
        if self._playing:
            await _wait(self._idle, _SHUTDOWN_GRACE_SECONDS)
        if self._playing:
            for task in self._playing.values():
                task.cancel()
            await _wait(self._idle, 5)
        close = self._dispatcher.close
        await self._loop.run_in_executor(self._dispatcher_thread, close, self._report)


def _cancelled_log() -> RunLog:
    return RunLog(status="cancelled", ending="cancelled")


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
