"""A worker's side: one task posts the turns of all its runs, and collects their answers."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from time import monotonic
from typing import Any
from uuid import UUID

import orjson
from django.db import InterfaceError, OperationalError

from engine import limits
from engine.errors import OWN_ERROR, RunError
from runs.agents.pace import pause_after
from runs.agents.posting import Outcome, Post, Route, Ticket
from workspaces.db.threads import in_thread
from workspaces.ids import new_id

logger = logging.getLogger(__name__)


class Switchboard:
    """One for each event loop. However many runs wait, the database is asked once for all."""

    def __init__(self) -> None:
        self._post = Post()
        self._waiting: dict[Ticket, asyncio.Future[Outcome]] = {}
        self._stirred = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def ask(self, ticket: Ticket) -> Outcome:
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[ticket] = future
        self._stirred.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        try:
            return await future
        finally:
            del self._waiting[ticket]
            self._stirred.set()

    async def close(self) -> None:
        """Withdraw the turns of the runs that were stopped."""
        if self._task:
            await asyncio.wait([self._task], timeout=2)

    async def _work(self) -> None:
        busy_at = monotonic()
        while self._waiting or self._post.has_turns:
            if self._stirred.is_set():
                busy_at = monotonic()
            self._stirred.clear()
            wanted = [ticket for ticket, future in self._waiting.items() if not future.done()]
            for ticket, outcome in (await self._exchange(wanted)).items():
                if (future := self._waiting.get(ticket)) and not future.done():
                    future.set_result(outcome)
            await asyncio.sleep(pause_after(0))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_after(monotonic() - busy_at) - pause_after(0)):
                    await self._stirred.wait()

    async def _exchange(self, wanted: list[Ticket]) -> dict[Ticket, Outcome]:
        try:
            return await in_thread(self._post.exchange, wanted)
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database is unavailable; trying again shortly. %s", error)
            await asyncio.sleep(0.5)
            return {}
        except Exception:
            logger.exception("Turns for attached agents could not be exchanged.")
            await asyncio.sleep(0.5)
            return dict.fromkeys(wanted, Outcome(refusal=OWN_ERROR))


@dataclass
class AgentLine:
    """One run's way to its agent. It asks for the same process as long as that one stays."""

    switchboard: Switchboard
    workspace_id: UUID
    assistant_id: UUID
    run_id: UUID
    served_by: UUID | None = None

    async def ask(self, revision: str | None, request: dict[str, Any]) -> dict[str, Any]:
        body = orjson.dumps(request)
        if len(body) > limits.AGENT_TURN_BYTES:
            raise RunError(
                "The conversation, with its files and stubs, is larger than the "
                f"{limits.AGENT_TURN_BYTES // limits.MB} MB that an attached agent can be sent."
            )
        route = Route(self.workspace_id, self.assistant_id, revision or "")
        ticket = Ticket(new_id(), route, self.run_id, request["turn"], body, self.served_by)
        outcome = await self.switchboard.ask(ticket)
        if outcome.answer is None:
            raise RunError(outcome.refusal)
        self.served_by = outcome.served_by
        return outcome.answer
