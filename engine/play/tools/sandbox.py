"""Talks to a run's sandbox, which is at a URL or in the user's attached process.

Both kinds get the same three requests. Any failure raises `RunError`, so the run ends as errored
and the tool is never called for real.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from time import monotonic
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import orjson

from engine import clock
from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.hashing import content_hash
from engine.logs.steps import Logged, ToolCall
from engine.outbound import OutboundError
from engine.outbound.calls import send_json
from engine.schema.answers import AttachedPart
from engine.schema.sandboxes import Sandbox
from engine.scrubbing import scrub_json
from engine.wording import clip, quote, show

T = TypeVar("T")
Action = Literal["start", "call", "end"]

# A worker that is stopping waits five seconds for its cancelled runs.
_SECONDS_AFTER_CANCEL = 2


class PastCall(Logged):
    """Records a call to a sandbox, so that a later bench turn can make it again."""

    tool: str
    arguments: Any
    answer_hash: str


class RunSandbox(ABC):
    """Stands for the sandbox of one attempt at a run."""

    def __init__(self, environment: RunEnvironment, run: str) -> None:
        self._environment, self.run = environment, run
        self.calls: list[PastCall] = []

    async def start(self, setup: Any) -> None:
        await _despite_cancel(self._send("start", {"run": self.run, "setup": setup}))

    async def call(self, tool: str, arguments: Any) -> dict[str, Any]:
        """Make a call, and return either `{result}` or `{error}`."""
        body = {"run": self.run, "tool": tool, "arguments": arguments}
        answer = await _despite_cancel(self._send("call", body))
        if isinstance(answer, dict) and (error := answer.get("error")) is not None:
            answer = {"error": error if isinstance(error, str) else orjson.dumps(error).decode()}
        elif isinstance(answer, dict) and "result" in answer:
            answer = {"result": answer["result"]}
        else:
            raise RunError(
                f'The sandbox must answer a call to {clip(tool)} with a "result" or an "error". '
                f"It answered: {show(answer)}"
            )
        self.calls.append(
            PastCall(tool=tool, arguments=arguments, answer_hash=content_hash(answer))
        )
        return answer

    async def answer(self, call: ToolCall) -> None:
        """Make a model's call, and log its answer. The time is not counted as the assistant's."""
        call.mode, call.status = "sandbox", "error"
        call.error, started = "The run ended before the sandbox answered.", monotonic()
        try:
            with clock.paused():
                answer = await self.call(call.tool, call.arguments)
        except RunError as error:
            call.error = str(error)
            raise
        finally:
            call.duration_ms = round((monotonic() - started) * 1000)
        call.result, call.error = answer.get("result"), answer.get("error")
        call.status = "ok" if call.error is None else "error"

    async def end(self) -> dict[str, Any]:
        """End the sandbox, and return its answer, which should hold `state`."""
        answer = await _despite_cancel(self._send("end", {"run": self.run}))
        return answer if isinstance(answer, dict) else {}

    @abstractmethod
    async def _send(self, action: Action, body: dict[str, Any]) -> Any:
        """Send one request, and return its answer without any of the workspace's secrets."""


class UrlSandbox(RunSandbox):
    def __init__(self, environment: RunEnvironment, sandbox: Sandbox, run: str) -> None:
        super().__init__(environment, run)
        self._sandbox = sandbox

    async def _send(self, action: Action, body: dict[str, Any]) -> Any:
        base = urlsplit(str(self._sandbox.url))
        try:
            status, text = await send_json(
                self._environment,
                "POST",
                base._replace(path=f"{base.path.rstrip('/')}/{action}").geturl(),
                headers=self._sandbox.headers,
                payload=body,
                timeout=self._sandbox.timeout_seconds,
            )
        except OutboundError as error:
            raise RunError(f"The sandbox gave no answer to /{action}. {error}") from None
        if not 200 <= status < 300:
            raise RunError(f"The sandbox answered /{action} with status {status}: {quote(text)}")
        try:
            return scrub_json(read_json(text), self._environment.confidential)
        except ValueError:
            return text


class AttachedSandbox(RunSandbox):
    def __init__(
        self,
        environment: RunEnvironment,
        needs: list[AttachedPart],
        revision: str | None,
        run: str,
    ) -> None:
        super().__init__(environment, run)
        self._needs, self._revision = needs, revision
        self._was_reached = False

    async def end(self) -> dict[str, Any]:
        """End the sandbox. If no process took the start, none is waited for a second time."""
        return await super().end() if self._was_reached else {}

    async def _send(self, action: Action, body: dict[str, Any]) -> Any:
        request = {"type": f"sandbox_{action}", "input": body}
        given = await self._environment.ask_attached(self._needs, self._revision, request)
        self._was_reached = True
        answer = scrub_json(given, self._environment.confidential)
        if answer.get("error") is not None:
            raise RunError(f"The sandbox failed: {answer['error']}")
        return answer.get("result")


async def _despite_cancel(request: Coroutine[Any, Any, T]) -> T:
    """Await a request. If the run is cancelled, the request still gets a moment to finish.

    So `/end` is sent for a cancelled run, and does not overtake the request before it.
    """
    task, current = asyncio.ensure_future(request), asyncio.current_task()
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    deadline = monotonic() + _SECONDS_AFTER_CANCEL if current and current.cancelling() else None
    cancellation = None
    while not task.done() and (deadline is None or monotonic() < deadline):
        try:
            await asyncio.wait([task], timeout=deadline and deadline - monotonic())
        except asyncio.CancelledError as error:
            cancellation, deadline = error, deadline or monotonic() + _SECONDS_AFTER_CANCEL
    was_cut_off = task.cancel()
    if cancellation:
        raise cancellation
    if was_cut_off:
        raise RunError("The run was stopped before the sandbox answered.")
    return task.result()
