"""Plays claimed turns on the web process's event loop, and keeps their leases alive.

Each turn is a task of its own, so that its end is stored whatever becomes of its request.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, partial
from time import monotonic
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from engine import limits
from engine.grading import grade
from engine.log import RunLog
from engine.model.calls import Calls
from engine.outbound import AllowList, Outbound
from engine.play.live import State
from runs import leases
from runs.conversations.claims import Claim
from runs.conversations.closing import NOT_GRADED, awaits_grading, close
from runs.conversations.outcomes import CUT_OFF, HUNG_UP, Outcome
from runs.finishing import Finished, finish_runs
from runs.world import TenantWorld
from workspaces.scoping import locked
from workspaces.threads import in_thread

T = TypeVar("T")
Listener = Callable[[str], None]
logger = logging.getLogger(__name__)


def put_on(claim: Claim, on_text: Listener | None) -> "asyncio.Future[Outcome | None]":
    """Done once the outcome is stored, before any evaluation runs. None if the claim was lost."""
    return _stage(asyncio.get_running_loop()).put_on(claim, on_text)


def hang_up(claim: Claim) -> None:
    """Stop a turn that nobody waits for. One that has already ended is stored as it ended."""
    _stage(asyncio.get_running_loop()).hang_up(claim)


def oldest_fresh_claim() -> datetime:
    """A turn that was claimed before this moment lives only if its lease was renewed."""
    return timezone.now() - timedelta(seconds=settings.LEASE_SECONDS)


class _Stage:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._outbound = Outbound(AllowList.parse(settings.ALLOW_OUTBOUND))
        self._playing: dict[tuple[UUID, UUID], asyncio.Task[None]] = {}
        # By claim token, the turns that are still being played, and whether their caller is there.
        self._awaited: dict[UUID, bool] = {}
        self._keeper = loop.create_task(self._keep_leases())

    def put_on(self, claim: Claim, on_text: Listener | None) -> "asyncio.Future[Outcome | None]":
        key, told = (claim.run_id, claim.hold.token), self._loop.create_future()

        def leave(task: asyncio.Task[None]) -> None:
            del self._playing[key]
            error = None if task.cancelled() else task.exception()
            if not told.done():
                told.set_exception(error) if error else told.set_result(None)
            elif error:
                logger.error("The evaluations of run %s broke.", claim.run_id, exc_info=error)

        self._playing[key] = self._loop.create_task(self._play(claim, on_text, told.set_result))
        self._playing[key].add_done_callback(leave)
        return told

    def hang_up(self, claim: Claim) -> None:
        if self._awaited.get(claim.hold.token):
            self._awaited[claim.hold.token] = False
            self._playing[claim.run_id, claim.hold.token].cancel()

    async def _play(
        self, claim: Claim, on_text: Listener | None, tell: Callable[[Outcome | None], None]
    ) -> None:
        world = TenantWorld(claim.served.reach, self._outbound, claim.conversation.assistant_id)
        self._awaited[claim.hold.token] = True
        log, state = await claim.play(
            world,
            real_tools=claim.real_tools,
            budget=claim.hold.budget,
            stream=on_text is not None,
            on_text=on_text,
        )
        cut_off = CUT_OFF if self._awaited.pop(claim.hold.token) else HUNG_UP
        log.warnings += claim.warnings
        if log.status == "cancelled":
            log.status, log.ending, log.reason = "errored", "error", cut_off
        elif log.status == "passed" and claim.served.spec.evaluations:
            log.status = "running"
        else:
            log.checks_nothing = log.status == "passed"
        outcome = await _stored(partial(_close, claim, log, state))
        tell(outcome)
        if outcome and awaits_grading(log):
            await _grade(claim, log, world)
            finished = Finished(claim.run_id, claim.hold.token, log)
            await _stored(partial(finish_runs, claim.conversation.workspace_id, [finished]))

    async def _keep_leases(self) -> None:
        try:
            while True:
                await asyncio.sleep(settings.LEASE_SECONDS / 3)
                if held := set(self._playing):
                    await self._renew(held)
        finally:
            await self._outbound.close()

    async def _renew(self, held: set[tuple[UUID, UUID]]) -> None:
        try:
            await in_thread(leases.renew, dict(held))
            deleted = await in_thread(leases.unwanted, held)
        except Exception as error:
            logger.warning("The leases of running turns were not renewed. %s", error)
            return
        for key in deleted & self._playing.keys():
            self._playing[key].cancel()


_stage = cache(_Stage)


def _close(claim: Claim, log: RunLog, state: State) -> Outcome | None:
    with locked(claim.conversation.workspace_id):
        return close(claim, log, state)


async def _grade(claim: Claim, log: RunLog, world: TenantWorld) -> None:
    """The evaluations get what the turn left of its budget."""
    calls = Calls(world, claim.hold.budget, log.usage)
    try:
        async with asyncio.timeout(limits.RUN_SECONDS):
            await grade(log, claim.served.spec, None, calls)
    except asyncio.CancelledError:
        log.status, log.reason = "errored", NOT_GRADED
    except Exception:
        logger.exception("The evaluations of run %s did not finish.", claim.run_id)
        log.status, log.reason = "errored", "The reply was sent, but its evaluations did not end."
    log.usage = calls.usage()


async def _stored(write: Callable[[], T]) -> T:
    """A turn cannot be played again, so its result outwaits a short outage of the database."""
    give_up = monotonic() + settings.LEASE_SECONDS
    while True:
        try:
            return await in_thread(write)
        except (OperationalError, InterfaceError):
            if monotonic() > give_up:
                raise
            await asyncio.sleep(0.5)
