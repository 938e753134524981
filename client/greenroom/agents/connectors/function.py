"""Plays a plain function, which takes OpenAI-style messages and returns a text."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed, Unsupported
from greenroom.agents.threads import in_thread

_FIELDS = ("content", "tool_calls_made", "usage", "waiting", "role")


class Function(Connector):
    framework = "a function"
    applies_stubs = False

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        if inspect.isgeneratorfunction(agent) or inspect.isasyncgenfunction(agent):
            raise Unsupported("It yields. Return the whole reply instead.")
        try:
            signature = inspect.signature(agent)
            self._takes_variables = "variables" in list(signature.parameters)[1:]
            signature.bind([], **self._keywords({}))
        except (TypeError, ValueError) as error:
            raise Unsupported(f"It must take a list of messages: {error}.") from None

    async def play(self, state: Any, turn: Turn) -> Reply:
        system = [{"role": "system", "content": turn.instructions}] if turn.instructions else []
        messages = copy.deepcopy(system + [said.message for said in turn.messages])
        call = partial(self.agent, messages, **self._keywords(turn.variables))
        given = call() if inspect.iscoroutinefunction(self.agent) else await in_thread(call)
        if inspect.isawaitable(given):
            given = await given
        if given is None or isinstance(given, str):
            return Reply(given, reports_calls=False)
        if not isinstance(given, Mapping):
            raise TurnFailed(
                f"The function returned a {type(given).__name__}. "
                "It must return a text, or a dict with `content`."
            )
        return _read(given, turn)

    def _keywords(self, variables: dict[str, str]) -> dict[str, Any]:
        return ({"variables": variables} if self._takes_variables else {}) | self.options


def _read(given: Mapping[str, Any], turn: Turn) -> Reply:
    # Ignoring a misspelt list of calls would let `not_called` pass on a call that was made.
    if unknown := [key for key in given if key not in _FIELDS]:
        known = ", ".join(_FIELDS[:-1])
        raise TurnFailed(f'The function returned the field "{unknown[0]}". It may have {known}.')
    try:
        for made in given.get("tool_calls_made") or ():
            call = turn.tools.real(made["name"], made.get("arguments"))
            call.result, call.error = made.get("result"), made.get("error")
    except (TypeError, KeyError):
        raise TurnFailed(
            "tool_calls_made must be a list of {name, arguments, result, error}."
        ) from None
    if usage := given.get("usage"):
        if not isinstance(usage, Mapping):
            raise TurnFailed("usage must be a dict with input_tokens and output_tokens.")
        turn.count(usage.get("input_tokens"), usage.get("output_tokens"))
    reports = given.get("tool_calls_made") is not None
    return Reply(given.get("content"), waiting=bool(given.get("waiting")), reports_calls=reports)


CONNECTOR = Function
