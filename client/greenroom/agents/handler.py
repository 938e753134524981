"""Answers each of the server's requests with the user's agent, sandbox or checks."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from greenroom.agents.checks import Checks
from greenroom.agents.connectors.base import Connector
from greenroom.agents.failures import FailureLog, UserCodeFailed
from greenroom.agents.json_values import to_json
from greenroom.agents.player import Player
from greenroom.agents.sandbox import Sandboxes
from greenroom.agents.threads import SerialThread

# This sends a turn's tool call to the server, which passes it on to a sandbox at a URL.
Relay = Callable[[str, str, Any], dict[str, Any]]


@dataclass(frozen=True)
class Parts:
    """Holds the parts of the user's code that a process serves."""

    agent: Connector | None = None
    sandbox: type | None = None
    checks: ModuleType | None = None

    @property
    def names(self) -> list[str]:
        return [name for name, part in vars(self).items() if part is not None]


class RequestHandler:
    def __init__(
        self, parts: Parts, relay: Relay, *, conversations: int, notify: Callable[[str], None]
    ) -> None:
        failures, self._relay = FailureLog(notify), relay
        self._player = None
        if parts.agent:
            self._player = Player(parts.agent, conversations=conversations, notify=notify)
        self._checks = Checks(parts.checks, failures) if parts.checks else None
        self.sandboxes = Sandboxes(parts.sandbox, failures) if parts.sandbox else None

    async def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Answer a turn or a call. A failure of the user's code becomes the answer's `error`."""
        try:
            if "type" in request:
                return {"id": request["id"], "result": await self._call(request)}
            return await self._play(request)
        except UserCodeFailed as failure:
            return {"id": request["id"], "error": to_json(str(failure))}

    async def _play(self, turn: dict[str, Any]) -> dict[str, Any]:
        player, sandbox = self._player, turn.get("sandbox")
        if player is None or (sandbox and sandbox["attached"] and not self.sandboxes):
            raise UserCodeFailed("This process does not hold the code that the turn needs.")
        if sandbox is None:
            return await player.answer(turn)
        if sandbox["attached"] and self.sandboxes:
            return await player.answer(turn, partial(self.sandboxes.call, sandbox["run"]))
        with closing(SerialThread()) as thread:  # The calls reach the sandbox in their order.
            return await player.answer(
                turn, lambda *call: thread.submit(partial(self._relay, turn["id"], *call))
            )

    async def _call(self, request: dict[str, Any]) -> Any:
        given = request["input"]
        match request["type"]:
            case "check" if self._checks:
                return await self._checks.run(**given)
            case "sandbox_start" if self.sandboxes:
                return await asyncio.wrap_future(self.sandboxes.start(**given))
            case "sandbox_call" if self.sandboxes:
                return await asyncio.wrap_future(self.sandboxes.call(**given))
            case "sandbox_end" if self.sandboxes:
                return await asyncio.wrap_future(self.sandboxes.end(**given))
        raise UserCodeFailed(f"This client cannot answer a {request['type']}. Upgrade it.")
