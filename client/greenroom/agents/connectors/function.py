"""Plays a plain function, which takes OpenAI-style messages and returns a text."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed, Unsupported
from greenroom.agents.marked_tools import MARKED_NAMES, marked_tools_go_to
from greenroom.agents.threads import in_thread

_FIELDS = ("content", "tool_calls_made", "usage", "waiting", "role")


class Function(Connector):
    framework = "a function"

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
        self.applies_stubs = bool(MARKED_NAMES)
        if MARKED_NAMES:
            self.notes.append(
                f"Its tools are those marked with @tool: {', '.join(sorted(MARKED_NAMES))}. "
                "Any other code runs for real."
            )

    async def play(self, state: Any, turn: Turn) -> Reply:
        if self.applies_stubs and (unmarked := turn.tools.stubbed - MARKED_NAMES):
            raise TurnFailed(
                f"No function is marked with @tool as {', '.join(sorted(unmarked))}, so its stub "
                "cannot apply, and the agent was not asked."
            )
        system = [{"role": "system", "content": turn.instructions}] if turn.instructions else []
        messages = copy.deepcopy(system + [said.message for said in turn.messages])
        call = partial(self.agent, messages, **self._keywords(turn.variables))
        with marked_tools_go_to(turn.tools):
            given = call() if inspect.iscoroutinefunction(self.agent) else await in_thread(call)
            if inspect.isawaitable(given):
                given = await given
        if given is None or isinstance(given, str):
            given = {"content": given}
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
    marked = [call.name for call in turn.tools.calls]  # These are reported already.
    try:
        for made in given.get("tool_calls_made") or ():
            if made["name"] in marked:
                marked.remove(made["name"])
                continue
            if turn.tools.must_not_run(made["name"]):
                turn.tools.refusal = f"{made['name']} ran for real. Mark it with @tool."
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
    lists_calls = given.get("tool_calls_made") is not None
    if MARKED_NAMES and not lists_calls:
        turn.tool_names = set(MARKED_NAMES)
    reports = lists_calls or bool(MARKED_NAMES)
    return Reply(given.get("content"), waiting=bool(given.get("waiting")), reports_calls=reports)


CONNECTOR = Function
