"""Sends the requests of a worker's runs to attached processes, and collects their answers."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
from uuid import UUID

import orjson
from django.db import InterfaceError, OperationalError

from engine import limits
from engine.errors import OWN_ERROR, RunError
from engine.schema.answers import AttachedPart
from runs.agents.intervals import pause_after
from runs.agents.request_table import ClientRequest, ClientResponse, RequestTable, Route
from workspaces.db.threads import in_thread
from workspaces.ids import new_id

logger = logging.getLogger(__name__)


class RequestBroker:
    """Serves one event loop. However many runs wait, it polls the database once for all."""

    def __init__(self) -> None:
        self._table = RequestTable()
        self._waiting: dict[ClientRequest, asyncio.Future[ClientResponse]] = {}
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def ask(self, request: ClientRequest) -> ClientResponse:
        future: asyncio.Future[ClientResponse] = asyncio.get_running_loop().create_future()
        self._waiting[request] = future
        self._changed.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        try:
            return await future
        finally:
            del self._waiting[request]
            self._changed.set()

    async def close(self) -> None:
        """Withdraw the requests of the runs that were stopped."""
        if self._task:
            await asyncio.wait([self._task], timeout=2)

    async def _work(self) -> None:
        busy_at = monotonic()
        while self._waiting or self._table.has_requests:
            if self._changed.is_set():
                busy_at = monotonic()
            self._changed.clear()
            wanted = [request for request, future in self._waiting.items() if not future.done()]
            for request, response in (await self._exchange(wanted)).items():
                if (future := self._waiting.get(request)) and not future.done():
                    future.set_result(response)
            await asyncio.sleep(pause_after(0))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_after(monotonic() - busy_at) - pause_after(0)):
                    await self._changed.wait()

    async def _exchange(self, wanted: list[ClientRequest]) -> dict[ClientRequest, ClientResponse]:
        try:
            return await in_thread(self._table.exchange, wanted)
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database is unavailable; trying again shortly. %s", error)
            await asyncio.sleep(0.5)
            return {}
        except Exception:
            logger.exception("Requests for attached processes could not be exchanged.")
            await asyncio.sleep(0.5)
            return dict.fromkeys(wanted, ClientResponse(error=OWN_ERROR))


@dataclass
class ClientChannel:
    """Sends one run's requests. They go to the same process for as long as it stays attached."""

    broker: RequestBroker
    workspace_id: UUID
    assistant_id: UUID
    run_id: UUID
    _served_by: dict[Route, UUID | None] = field(default_factory=dict)
    _sent: int = 0

    async def ask(
        self, needs: Sequence[AttachedPart], revision: str | None, request: dict[str, Any]
    ) -> dict[str, Any]:
        body = orjson.dumps(request)
        if len(body) > limits.AGENT_TURN_BYTES:
            raise RunError(
                "The conversation, with its files and stubs, is larger than the "
                f"{limits.AGENT_TURN_BYTES // limits.MB} MB that an attached agent can be sent."
            )
        route = Route(self.workspace_id, self.assistant_id, revision or "", ",".join(needs))
        self._sent += 1
        response = await self.broker.ask(
            ClientRequest(
                new_id(), route, self.run_id, self._sent, body, self._served_by.get(route)
            )
        )
        if response.answer is None:
            raise RunError(response.error)
        self._served_by[route] = response.served_by
        return response.answer
