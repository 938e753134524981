"""Plays one of the server's turns on a connector, and keeps each conversation's state."""

import asyncio
import dataclasses
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from greenroom.agents.case_answers import CaseAnswers
from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed
from greenroom.agents.failures import REASON_LENGTH, FailureLog
from greenroom.agents.json_values import to_json
from greenroom.agents.messages import ChatMessage
from greenroom.agents.tools import SandboxCaller, Tools

_TOOLS_LISTED = 1000  # The server takes no longer list.

# A connector's state is saved with the messages that it holds.
_SavedState = tuple[list[ChatMessage], Any]


class Player:
    """Plays turns from the server's history, which wins over any saved state.

    A state is used only if it holds the start of that history. So a reply that a guard replaced,
    or one from another process, reaches the agent as text.
    """

    def __init__(
        self, connector: Connector, *, conversations: int, notify: Callable[[str], None]
    ) -> None:
        self._connector, self._most = connector, conversations
        self._saved: OrderedDict[str, list[_SavedState]] = OrderedDict()
        self._failures = FailureLog(notify)

    async def answer(
        self, request: dict[str, Any], sandbox: SandboxCaller | None = None
    ) -> dict[str, Any]:
        """Play a turn and return the answer for the server. This raises only if cancelled."""
        turn, start = self._begin(request, sandbox)
        started, reply, error = time.perf_counter(), Reply(None), None
        try:
            reply = await self._play(turn, start)
        except (Exception, SystemExit) as failure:
            error = turn.tools.refusal or self._explain(failure)
        except asyncio.CancelledError as failure:
            if request.get("dropped"):
                raise
            error = self._explain(failure)  # The agent's own code let a cancellation out.
        calls = [
            {field.name: getattr(call, field.name) for field in dataclasses.fields(call)}
            for call in turn.tools.calls
        ]
        names = turn.tool_names
        answer: dict[str, Any] = to_json(
            {
                "id": request["id"],
                "text": reply.text,
                "tool_calls": calls if reply.reports_calls else None,
                "tools": None if names is None or len(names) > _TOOLS_LISTED else sorted(names),
                "requests": turn.answers.requests,
                "usage": turn.usage or None,
                "waiting": reply.waiting,
                "error": turn.tools.refusal or error,
                "duration_ms": round((time.perf_counter() - started) * 1000),
            }
        )
        return answer

    def _begin(
        self, request: dict[str, Any], sandbox: SandboxCaller | None
    ) -> tuple[Turn, _SavedState]:
        said = [ChatMessage(message["role"], message["content"]) for message in request["messages"]]
        messages = [one for one in said if one.role != "system"]
        saved = [*self._saved.get(request["conversation"], ()), ([], None)]
        start = next(each for each in saved if each[0] == messages[:-1][: len(each[0])])
        tools = Tools(request["stubs"], request["stub_rules"], request["live_tools"], sandbox)
        turn = Turn(
            conversation=request["conversation"],
            instructions="\n\n".join(one.text for one in said if one.role == "system"),
            messages=messages,
            known=len(start[0]),
            variables=request["variables"],
            tools=tools,
            answers=CaseAnswers(request.get("approve", {}), request.get("inputs", {}), tools),
            tool_names=self._connector.tool_names,
        )
        return turn, start

    async def _play(self, turn: Turn, start: _SavedState) -> Reply:
        if turn.tools.stubbed and not self._connector.applies_stubs:
            raise TurnFailed(
                f"Stubs cannot apply to this agent ({self._connector.framework}), whose tools run "
                f"for real, so it was not asked. Remove the stubs and stub_rules for "
                f"{', '.join(sorted(turn.tools.stubbed))}."
            )
        if turn.tools.has_sandbox and not self._connector.applies_stubs:
            raise TurnFailed(
                f"The sandbox cannot answer for this agent ({self._connector.framework}), whose "
                "tools run for real, so it was not asked. In a plain function, mark each tool "
                "with @greenroom.agents.tool."
            )
        reply = await self._connector.play(start[1], turn)
        if reply.text and reply.state is not None and not reply.waiting:
            # The earlier state is kept too, since a guard may yet reject this reply.
            reached = ([*turn.messages, ChatMessage("assistant", reply.text)], reply.state)
            self._saved.pop(turn.conversation, None)
            self._saved[turn.conversation] = [reached, start]
            if len(self._saved) > self._most:
                self._saved.popitem(last=False)
        return reply

    def _explain(self, failure: BaseException) -> str:
        if isinstance(failure, TurnFailed):
            return str(failure)[:REASON_LENGTH]
        return self._failures.explain("The agent", failure)
