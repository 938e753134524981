"""Answers a turn's tool calls for every connector, and keeps the report of them all."""

import asyncio
import copy
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from greenroom.agents.json_values import to_json
from greenroom.agents.matching import is_subset

# This queues a call by its tool and arguments. The answer is `{result}` or `{error}`.
SandboxCaller = Callable[[str, Any], "Future[dict[str, Any]]"]

_NO_ANSWER = "The turn ended before the sandbox answered."
NO_SUCH_TOOL = "The agent has no such tool."
_WITHOUT_A_STUB = {"ok": True, "simulated": True}


@dataclass
class Call:
    name: str
    arguments: Any
    result: Any = None
    error: str | None = None
    stubbed: bool = False
    sandboxed: bool = False

    def take(self, answer: dict[str, Any]) -> None:
        self.result, self.error = answer.get("result"), answer.get("error")

    @property
    def answer(self) -> Any:
        """Return what the model is told, as a copy, so the agent cannot change the report."""
        return copy.deepcopy(self.result) if self.error is None else {"error": self.error}


class Tools:
    """Holds one turn's stubs and calls. Frameworks may use it from any thread."""

    def __init__(
        self,
        stubs: dict[str, Any],
        rules: dict[str, list[dict[str, Any]]],
        live: list[str],
        sandbox: SandboxCaller | None = None,
    ) -> None:
        self.calls: list[Call] = []
        self.stubbed = {*stubs, *rules}
        self.live = live
        self.has_sandbox = sandbox is not None
        self.refusal: str | None = None
        """Once this is set, the turn fails for this reason, whatever the agent replies."""
        self._stubs, self._rules, self._sandbox = stubs, rules, sandbox
        self._uses: Counter[int] = Counter()
        self._lock = threading.Lock()

    def answer(self, name: str, arguments: Any) -> Call | None:
        """Answer and report a call, from a stub or else the sandbox. This blocks on the sandbox.

        None means that the Spec lets the tool run for real.
        """
        if (call := self._begin(name, arguments)) and call.sandboxed and self._sandbox:
            with self._sandbox_must_answer(call):
                call.take(self._sandbox(name, call.arguments).result())
        return call

    async def answer_async(self, name: str, arguments: Any) -> Call | None:
        """Do what `answer` does, without blocking the event loop."""
        if (call := self._begin(name, arguments)) and call.sandboxed and self._sandbox:
            with self._sandbox_must_answer(call):
                call.take(await asyncio.wrap_future(self._sandbox(name, call.arguments)))
        return call

    def would_answer(self, name: str, arguments: Any) -> bool:
        has_rule = self._rule_for(name, to_json(arguments)) is not None
        return has_rule or name in self._stubs or name not in self.live

    def must_not_run(self, name: str) -> bool:
        """Say whether the case counts on a stub or the sandbox answering this tool."""
        return (self.has_sandbox or name in self.stubbed) and name not in self.live

    def _begin(self, name: str, arguments: Any) -> Call | None:
        call = Call(name, to_json(arguments), stubbed=True)
        with self._lock:
            if (rule := self._rule_for(name, call.arguments)) is not None:
                self._uses[id(rule)] += 1
                call.result, call.error = rule.get("result"), rule.get("error")
            elif name in self._stubs:
                call.result = self._stubs[name]
            elif name in self.live:
                return None
            elif self.has_sandbox:
                call.stubbed, call.sandboxed, call.error = False, True, _NO_ANSWER
            else:
                call.result = _WITHOUT_A_STUB
            self.calls.append(call)
        return call

    @contextmanager
    def _sandbox_must_answer(self, call: Call) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            call.error = str(error)
            self.refusal = self.refusal or f"The sandbox could not answer {call.name}. {error}"
            raise

    def real(self, name: str, arguments: Any) -> Call:
        """Report a real call as it starts, so that it is known even if the turn fails."""
        call = Call(name, to_json(arguments))
        with self._lock:
            self.calls.append(call)
        return call

    def start_again(self) -> None:
        self.calls.clear()
        self._uses.clear()

    def _rule_for(self, name: str, arguments: Any) -> dict[str, Any] | None:
        for rule in self._rules.get(name, ()):
            is_spent = self._uses[id(rule)] == rule.get("times")
            if not is_spent and is_subset(rule.get("when", {}), arguments):
                return rule
        return None
