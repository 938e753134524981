"""Plays claimed runs, hundreds at a time, on one event loop."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import TypeVar
from uuid import UUID

import uvloop
from django.conf import settings

from engine.errors import OWN_ERROR
from engine.log import RunLog
from engine.outbound import Outbound
from engine.outbound.addresses import AllowList
from engine.play.cases import run_case
from engine.schema.case import Case
from runs.agents.switchboard import AgentLine, Switchboard
from runs.claiming import Claim
from runs.finishing import Finished, errored_log
from runs.world import TenantWorld
from workers.clerk import Clerk, Orders
from workers.tuning import tune_interpreter

T = TypeVar("T")
logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
# How long a finished run waits for others, so that they share a commit.
_GATHER_SECONDS = 0.01
# Turns of the loop in which new runs send their first call, before the clerk competes for the GIL.
_STEPS_TO_SEND = 4
_SHUTDOWN_GRACE_SECONDS = 2


class Player:
    """The loop only plays. All database work goes to the `Clerk`, on a thread of its own."""

    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="player", daemon=True)
        self._desk = ThreadPoolExecutor(1, thread_name_prefix="clerk")
        self._clerk = Clerk(settings.WORKER_CONCURRENCY)
        self._switchboard = Switchboard()
        self._playing: dict[tuple[UUID, UUID], asyncio.Task[RunLog]] = {}
        self._finished: list[Finished] = []
        self._woken, self._idle = asyncio.Event(), asyncio.Event()
        self._stopping = False

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self._woken.set)

    def stop(self) -> None:
        """Stop claiming, and hand back what does not end within moments."""
        self._stopping = True
        self.wake()
        self._thread.join(_SHUTDOWN_GRACE_SECONDS + 10)

    def _run(self) -> None:
        import_module("genai_prices.data")  # Slow to load: better now than during the first run.
        tune_interpreter()
        self._loop.run_until_complete(self._work())

    async def _work(self) -> None:
        outbound = Outbound(AllowList.parse(settings.ALLOW_OUTBOUND))
        while not self._stopping:
            self._woken.clear()
            if self._finished:
                finished, self._finished = self._finished, []
                self._follow(await self._at_desk(partial(self._clerk.refill, finished)), outbound)
                for _ in range(_STEPS_TO_SEND):
                    await asyncio.sleep(0)
            orders = await self._at_desk(self._clerk.settle)
            self._follow(orders, outbound)
            if not orders.ask_again:
                await _wait(self._woken, _TICK_SECONDS)
                await _wait(self._idle, _GATHER_SECONDS if self._finished else 0)
        await self._shut_down()
        await self._switchboard.close()
        await outbound.close()

    def _follow(self, orders: Orders, outbound: Outbound) -> None:
        for key in orders.drop:
            if task := self._playing.get(key):
                task.cancel()
        for claim in orders.play:
            self._start(claim, outbound)

    def _start(self, claim: Claim, outbound: Outbound) -> None:
        key = (claim.run_id, claim.token)
        self._playing[key] = self._loop.create_task(_play(claim, outbound, self._switchboard))
        self._playing[key].add_done_callback(partial(self._collect, key))
        self._idle.clear()

    def _collect(self, key: tuple[UUID, UUID], task: asyncio.Task[RunLog]) -> None:
        if task.cancelled():
            log = RunLog(status="cancelled", ending="cancelled")
        elif error := task.exception():
            logger.error("Run %s broke.", key[0], exc_info=error)
            log = errored_log(OWN_ERROR)
        else:
            log = task.result()
        self._finished.append(Finished(*key, log))
        del self._playing[key]
        self._woken.set()
        if not self._playing:
            self._idle.set()

    async def _shut_down(self) -> None:
        if self._playing:
            await _wait(self._idle, _SHUTDOWN_GRACE_SECONDS)
        if self._playing:
            for task in self._playing.values():
                task.cancel()
            await _wait(self._idle, 5)
        await self._at_desk(partial(self._clerk.close, self._finished))

    async def _at_desk(self, call: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._desk, call)


async def _play(claim: Claim, outbound: Outbound, switchboard: Switchboard) -> RunLog:
    lane = claim.lane
    agent = AgentLine(switchboard, lane.workspace_id, lane.assistant_id, claim.run_id)
    world = TenantWorld(claim.reach, outbound, lane.assistant_id, lane.providers, agent)
    case = Case.model_validate(claim.case)
    return await run_case(claim.spec, case, world, budget=claim.budget, baseline=claim.baseline)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
