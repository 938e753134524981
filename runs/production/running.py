"""Tracks the turns that this web process is playing, renews their leases, and ends them at a stop.

Leases are renewed on a thread of their own, with its own connection, so no slow request can make
a healthy turn lose its claim.
"""

import asyncio
import logging
import threading
import time
from functools import cache
from typing import Protocol
from uuid import UUID

from django.conf import settings
from django.db import close_old_connections

from engine.outbound import Outbound
from runs.production.results import CUT_OFF
from runs.queue import leases
from workspaces.outbound import new_outbound

logger = logging.getLogger(__name__)

# A lease is a run's id and its claim token.
Lease = tuple[UUID, UUID]


class Interruptible(Protocol):
    def interrupt(self, reason: str) -> None: ...


class RunningTurns:
    def __init__(self) -> None:
        self.is_stopping = False
        """Once this is set, no new turn is claimed."""
        self.has_stopped = False
        """Once this is set, no turn is played any longer."""
        self._turns: dict[Lease, Interruptible] = {}

    def __len__(self) -> int:
        return len(self._turns)

    @property
    def outbound(self) -> Outbound:
        """All turns on the event loop share one client and its connections."""
        return _outbound(asyncio.get_running_loop())

    def add(self, lease: Lease, turn: Interruptible) -> None:
        _start_renewing(self, asyncio.get_running_loop())
        self._turns[lease] = turn

    def remove(self, lease: Lease) -> None:
        del self._turns[lease]

    async def cut_off_all(self) -> None:
        """Interrupt every turn, and return once each has stored what it did."""
        self.is_stopping = self.has_stopped = True
        while self._turns:
            self._interrupt(set(self._turns))
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        """End any turn whose claim was still being written at the stop, and close the client."""
        await self.cut_off_all()
        await self.outbound.close()

    def renew_forever(self, loop: asyncio.AbstractEventLoop) -> None:
        while True:
            time.sleep(settings.LEASE_SECONDS / 3)
            if not (held := set(self._turns.copy())):
                continue
            try:
                close_old_connections()
                leases.renew(dict(held))
                loop.call_soon_threadsafe(self._interrupt, set(leases.unwanted(held)))
            except Exception as error:
                logger.warning("The leases of running turns were not renewed. %s", error)

    def _interrupt(self, which: set[Lease]) -> None:
        for lease in which & self._turns.keys():
            self._turns[lease].interrupt(CUT_OFF)


@cache
def _outbound(loop: asyncio.AbstractEventLoop) -> Outbound:
    return new_outbound()


@cache
def _start_renewing(turns: RunningTurns, loop: asyncio.AbstractEventLoop) -> None:
    threading.Thread(target=turns.renew_forever, args=[loop], name="leases", daemon=True).start()


running_turns = RunningTurns()
