"""Keeps an object of the user's sandbox class for each run, and passes tool calls to it.

Each object lives on a thread of its own. So its methods run one at a time and in order, and it
may hold something that belongs to one thread, such as an SQLite connection.
"""

import asyncio
import copy
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from greenroom.agents.failures import FailureLog, UserCodeFailed
from greenroom.agents.json_values import to_json
from greenroom.agents.marked_tools import run_tools_for_real
from greenroom.agents.threads import SerialThread
from greenroom.errors import UsageError

_NOT_HELD = (
    "This process does not hold the run's sandbox. The one that started it went away, or the run "
    "has ended."
)


class ToolError(Exception):
    """Raise this in a sandbox's method to answer the call with an error that the model reads.

    Any other exception is a fault in the sandbox, and the run ends as errored.
    """


class Sandboxes:
    """Holds the open sandboxes of one attachment, by their `run`."""

    def __init__(self, sandbox_class: type, failures: FailureLog) -> None:
        self._class, self._failures = sandbox_class, failures
        self._open: dict[str, _Sandbox] = {}
        self._lock = threading.Lock()

    @property
    def runs(self) -> list[str]:
        with self._lock:
            return list(self._open)

    def start(self, run: str, setup: Any) -> "Future[Any]":
        sandbox = _Sandbox(self._class, self._failures)
        with self._lock:
            self._open[run] = sandbox
        return sandbox.thread.submit(partial(sandbox.create, setup))

    def call(self, run: str, tool: str, arguments: Any) -> "Future[dict[str, Any]]":
        """Queue a call, whose answer is `{result}` or `{error}`."""
        if (sandbox := self._open.get(run)) is None:
            raise UserCodeFailed(_NOT_HELD)
        return sandbox.thread.submit(partial(sandbox.call, tool, copy.deepcopy(arguments)))

    def end(self, run: str) -> "Future[dict[str, Any]]":
        if (sandbox := self._open.get(run)) is None:
            raise UserCodeFailed(_NOT_HELD)
        state = sandbox.thread.submit(sandbox.state)
        self.discard(run)
        return state

    def discard(self, run: str) -> None:
        with self._lock:
            sandbox = self._open.pop(run, None)
        if sandbox:
            sandbox.thread.submit(sandbox.close)
            sandbox.thread.close()


def check_sandbox_class(found: Any, name: str) -> type:
    """Return the class, or raise `UsageError` if it cannot be a sandbox."""
    if not isinstance(found, type):
        raise UsageError(f"{name} is not a class. Name the class, so that each run gets its own.")
    if not callable(getattr(found, "state", None)):
        raise UsageError(f"{name} needs a method state(), which returns what a case can expect.")
    try:
        inspect.signature(found).bind({})
    except TypeError as error:
        raise UsageError(f"{name} must be made with one argument, the setup: {error}.") from None
    return found


class _Sandbox:
    """Wraps one run's object. Only `thread` may call these methods."""

    def __init__(self, sandbox_class: type, failures: FailureLog) -> None:
        self.thread = SerialThread()
        self._class, self._failures = sandbox_class, failures
        self._object: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def create(self, setup: Any) -> None:
        run_tools_for_real()  # A sandbox may be built from the agent's own tool functions.
        with self._failures.explained(f"{self._class.__name__}(setup)"):
            self._object = self._class(setup)

    def call(self, tool: str, arguments: Any) -> dict[str, Any]:
        name = tool.replace("-", "_").replace(".", "_")
        is_tool = name != "state" and not name.startswith("_")
        method = getattr(self._object, name, None) if is_tool else None
        if not callable(method):
            raise UserCodeFailed(
                f"{self._class.__name__} has no method for the tool {tool[:100]}. "
                "Add one, or give the tool a stub."
            )
        with self._failures.explained(f"{self._class.__name__}.{name}()"):
            try:
                return {"result": self._result_of(lambda: method(**arguments))}
            except ToolError as error:
                return {"error": to_json(str(error)) or "The call failed."}

    def state(self) -> dict[str, Any]:
        with self._failures.explained(f"{self._class.__name__}.state()"):
            return {"state": self._result_of(lambda: self._object.state())}

    def close(self) -> None:
        self._object = None
        if self._loop:
            self._loop.close()

    def _result_of(self, call: Callable[[], Any]) -> Any:
        """Make a call and copy its result, which later calls could otherwise change."""
        result = call()
        if inspect.isawaitable(result):
            self._loop = self._loop or asyncio.new_event_loop()
            result = self._loop.run_until_complete(result)
        return to_json(result)
