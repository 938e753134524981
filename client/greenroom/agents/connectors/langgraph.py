"""Plays LangGraph's graphs, among them LangChain's `create_agent`.

With a checkpointer the state is a checkpoint, from which each turn forks, so what a failed turn
wrote is never read. Without one it is the graph's values. `wrap_tool_call` answers tools.
"""

import copy
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables.utils import get_function_nonlocals
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command

from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed, Unsupported
from greenroom.agents.connectors.langchain import config_for
from greenroom.agents.connectors.langgraph_interrupts import resume_value
from greenroom.agents.json_values import as_text
from greenroom.agents.threads import in_thread
from greenroom.agents.tools import NO_SUCH_TOOL, Call, Tools

_tools: ContextVar[Tools | None] = ContextVar("tools", default=None)
_SYSTEM_ID = "greenroom-instructions"
_MODES = ["values", "updates", "checkpoints"]


@dataclass
class _State:
    instructions: str
    values: dict[str, Any]
    checkpoint: dict[str, Any]


class LangGraph(Connector):
    framework = "LangGraph"

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        graph = agent.compile() if isinstance(agent, StateGraph) else agent
        super().__init__(graph, options)
        if not isinstance(graph, Pregel) or "messages" not in graph.channels:
            raise Unsupported("Pass a graph whose state has `messages`.")
        self._blocking = False
        nodes = list(_tool_nodes(graph, set()))
        self.applies_stubs = bool(nodes)
        for node in nodes:
            _hook(node)
        if nodes:
            self.tool_names = {name for node in nodes for name in node.tools_by_name}
            self.notes.append(
                "Stubs apply in its ToolNodes. A tool called elsewhere runs for real."
            )
        if graph.checkpointer:
            self.notes.append(
                f"Each conversation is written to its checkpointer, "
                f"{type(graph.checkpointer).__name__}, as a thread named greenroom-…."
            )
        if graph.store is not None:
            self.notes.append(f"Its nodes can write to its store, {type(graph.store).__name__}.")
        if graph.context_schema and "context" not in options:
            self.notes.append(
                f"It takes a context ({graph.context_schema.__name__}) and gets none, so a turn "
                "that reads it fails. Pass `greenroom.agents.with_options(agent, context=...)` "
                "instead."
            )

    async def play(self, state: Any, turn: Turn) -> Reply:
        _tools.set(turn.tools)
        if self._blocking:
            return await self._attempt(state, turn, blocking=True)
        try:
            return await self._attempt(state, turn, blocking=False)
        except NotImplementedError:
            # Checkpointers and middleware raise this if they have no async methods.
            if not all(call.stubbed for call in turn.tools.calls):
                raise
        turn.tools.start_again()
        turn.answers.requests.clear()
        reply = await self._attempt(state, turn, blocking=True)
        self._blocking = True
        return reply

    async def _attempt(self, state: _State | None, turn: Turn, *, blocking: bool) -> Reply:
        new_messages = convert_to_messages([said.message for said in turn.new_messages])
        given: Any
        # The system message lives in the graph's state, so another one needs another thread.
        if state and self.agent.checkpointer and state.instructions == turn.instructions:
            given, checkpoint = {"messages": new_messages}, state.checkpoint
        else:
            given = _carried(state, turn.instructions)
            given["messages"] += new_messages
            checkpoint = {"thread_id": f"greenroom-{uuid4()}"}
        graph = self.agent
        if not graph.checkpointer and (turn.answers.approve or turn.answers.inputs):
            graph = graph.copy({"checkpointer": InMemorySaver()})  # Resuming needs one.
        after = _State(turn.instructions, {}, checkpoint)
        while True:
            config = config_for(turn, self.options, **checkpoint)
            options = self.options | {"config": config, "stream_mode": _MODES}
            interrupts: dict[str, Any] = {}
            nodes: list[str] = []
            for mode, data in await _stream(graph, given, options, blocking=blocking):
                if mode == "checkpoints":
                    after.checkpoint, nodes = data["config"]["configurable"], data["next"]
                elif "__interrupt__" in data:
                    # A breakpoint, as `interrupt_before` sets, has no id and no value.
                    interrupts |= {one.id: one.value for one in data["__interrupt__"]} or {"": None}
                elif mode == "values":
                    after.values = data
            resume = {
                key: resume_value(asked, nodes, after.values, turn.answers)
                for key, asked in interrupts.items()
            }
            if not resume or None in resume.values():
                return Reply(_reply_in(after.values), after, waiting=bool(resume))
            if resume.get("", True) is not True:
                raise TurnFailed("The graph stopped at a breakpoint, which can only be approved.")
            turn.resume()
            given = None if "" in resume else Command(resume=resume)
            checkpoint = {"thread_id": checkpoint["thread_id"]}


async def _stream(graph: Any, given: Any, options: dict[str, Any], *, blocking: bool) -> list[Any]:
    if blocking:
        return await in_thread(lambda: list(graph.stream(given, **options)))
    return [chunk async for chunk in graph.astream(given, **options)]


def _carried(state: _State | None, instructions: str) -> dict[str, Any]:
    """Copy the state's values, since a node may change them in place and then fail."""
    values = copy.deepcopy(state.values) if state else {}
    earlier = convert_to_messages(values.get("messages", ()))
    system = [SystemMessage(instructions, id=_SYSTEM_ID)] if instructions else []
    return values | {"messages": system + [one for one in earlier if one.id != _SYSTEM_ID]}


def _reply_in(values: dict[str, Any]) -> str | None:
    """Return this turn's reply, which is never an earlier turn's, nor text beside a tool call."""
    messages = convert_to_messages(values.get("messages", [])[-1:])
    if not messages or isinstance(messages[0], HumanMessage):
        return None
    last = messages[0]
    if isinstance(last, AIMessage) and last.text and not last.tool_calls:
        return str(last.text)
    if isinstance(last, ToolMessage):  # It is a structured response, or from `return_direct`.
        return as_text(values.get("structured_response")) or str(last.text)
    return None


def _tool_nodes(part: Any, seen: set[int]) -> Iterator[Any]:
    """Find every ToolNode, also in subgraphs, behind fallbacks and in the functions of nodes."""
    if part is None or id(part) in seen:
        return
    seen.add(id(part))
    if isinstance(part, ToolNode):
        yield part
        inner = list(part.tools_by_name.values())
    elif isinstance(part, Pregel):
        inner = [node.bound for node in part.nodes.values()]
    elif type(part).__module__.startswith(("langchain", "langgraph")):
        inner = [getattr(part, name, None) for name in ("bound", "runnable")]
        inner += [*getattr(part, "steps", ()), *getattr(part, "fallbacks", ())]
        for name in ("func", "afunc", "coroutine"):
            if function := getattr(part, name, None):
                inner += [getattr(one, "__self__", one) for one in get_function_nonlocals(function)]
    else:
        return
    for each in inner:
        yield from _tool_nodes(each, seen)


def _hook(node: Any) -> None:
    """Answer calls beneath the node's own `wrap_tool_call`. A compiled graph has no setter."""
    own, own_async = node._wrap_tool_call, node._awrap_tool_call

    def stubbing(execute: Any, request: Any) -> Any:
        tools, call = _tools_for(request), request.tool_call
        answered = tools and tools.answer(call["name"], call["args"])
        return _tool_message(request, answered) if answered else execute(request)

    async def stubbing_async(execute: Any, request: Any) -> Any:
        tools, call = _tools_for(request), request.tool_call
        answered = tools and await tools.answer_async(call["name"], call["args"])
        return _tool_message(request, answered) if answered else await execute(request)

    def under(outer: Any, inner: Any) -> Any:
        if outer is None:
            return lambda request, execute: inner(execute, request)
        return lambda request, execute: outer(request, partial(inner, execute))

    node._wrap_tool_call = under(own, stubbing)
    # Without an async wrapper the node falls back on the other, which must not be passed by.
    if own_async or not own:
        node._awrap_tool_call = under(own_async, stubbing_async)


def _tools_for(request: Any) -> Tools | None:
    """Return the turn's tools, or None for an unknown tool, which the node refuses itself."""
    tools, call = _tools.get(), request.tool_call
    if tools is None:
        raise RuntimeError(f"{call['name']} was called outside a turn, so it was not run.")
    if request.tool is None:
        tools.real(call["name"], call["args"]).error = NO_SUCH_TOOL
        return None
    return tools


def _tool_message(request: Any, answered: Call) -> Any:
    return ToolMessage(
        as_text(answered.answer) or "null",
        name=answered.name,
        tool_call_id=request.tool_call["id"],
        status="success" if answered.error is None else "error",
    )


CONNECTOR = LangGraph
