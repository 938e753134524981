"""Plays agents of the OpenAI Agents SDK. The state is the input list and the agent that spoke last.

A run hook wraps each function tool just before it starts. So stubs also reach the tools of MCP
servers and of every agent that a handoff leads to, after approvals and input guardrails.
"""

import asyncio
import copy
import dataclasses
import inspect
import json
from contextvars import ContextVar
from functools import partial
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    set_trace_processors,
    set_tracing_disabled,
)

from greenroom.agents.case_answers import DECLINED
from greenroom.agents.connectors.base import Connector, Reply, Turn, TurnFailed, Unsupported
from greenroom.agents.json_values import as_text
from greenroom.agents.messages import ChatMessage, Media
from greenroom.agents.tools import Call, Tools

_tools: ContextVar[Tools | None] = ContextVar("tools", default=None)
_running: ContextVar[Call] = ContextVar("running")
# These options keep the history elsewhere, where a failed turn could not be taken back.
_HISTORY_OPTIONS = ("session", "conversation_id", "previous_response_id")


class OpenAIAgents(Connector):
    framework = "OpenAI Agents SDK"

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        if not isinstance(agent, Agent):
            raise Unsupported("Pass the Agent.")
        if kept := [name for name in _HISTORY_OPTIONS if name in options]:
            raise Unsupported(f"Leave out {kept[0]}, since each case has a history of its own.")
        # The SDK sends every run to OpenAI's tracing service by default.
        set_tracing_disabled(True)
        set_trace_processors([])
        self._agents = _reachable(agent)
        self._connections: dict[int, asyncio.Task[None]] = {}
        tools = [tool for each in self._agents for tool in each.tools]
        for tool in tools:
            _hook(tool)
        handoffs = [one for each in self._agents for one in each.handoffs]
        if all(map(_target, handoffs)) and not any(getattr(t, "_is_agent_tool", 0) for t in tools):
            self.tool_names = {tool.name for tool in tools} | set(map(_handoff_name, handoffs))
        if others := sorted({tool.name for tool in tools if not isinstance(tool, FunctionTool)}):
            self.notes.append(f"Stubs cannot apply to {', '.join(others)}.")
        if any(each.mcp_servers for each in self._agents):
            self.notes.append("Its MCP servers are started, and asked for their lists of tools.")

    async def play(self, state: Any, turn: Turn) -> Reply:
        _tools.set(turn.tools)
        agent, history = state or (self.agent, [])
        options = {"context": dict(turn.variables)} | self.options
        options["hooks"] = _Hooks(turn, options.get("hooks") or RunHooks())
        options["run_config"] = _config(options.get("run_config") or RunConfig(), turn.instructions)
        await self._list_mcp_tools(turn, options["context"])
        given = [*copy.deepcopy(history), *map(_message, turn.new_messages)]
        result = await Runner.run(agent, given, **options)
        del options["context"]  # A paused run carries its own, which holds the approvals.
        while asked := result.interruptions:
            decided = turn.answers.decide([(one.name, one.arguments) for one in asked])
            if decided is None:
                return Reply(None, waiting=True)
            paused = result.to_state()
            for item, approved in zip(asked, decided, strict=True):
                if approved:
                    paused.approve(item)
                else:
                    paused.reject(item, rejection_message=DECLINED)
            turn.resume()
            result = await Runner.run(agent, paused, **options)
        after = (result.last_agent, result.to_input_list(mode="normalized"))
        return Reply(as_text(result.final_output), after)

    async def _list_mcp_tools(self, turn: Turn, context: Any) -> None:
        for agent in (each for each in self._agents if each.mcp_servers):
            for server in agent.mcp_servers:
                if id(server) not in self._connections:
                    self._connections[id(server)] = asyncio.create_task(_connect(server))
                # The connection serves every turn, so a cancelled turn must not end it.
                await asyncio.shield(self._connections[id(server)])
            if turn.tool_names is not None:
                listed = await agent.get_mcp_tools(RunContextWrapper(context))
                turn.tool_names = turn.tool_names | {tool.name for tool in listed}


async def _connect(server: Any) -> None:
    if getattr(server, "session", None) is None:
        await server.connect()


class _Hooks(RunHooks[Any]):
    """Reports usage and handoffs, and hooks tools. The user's own hooks run first."""

    def __init__(self, turn: Turn, own: Any) -> None:
        self._turn, self._own = turn, own
        self.on_agent_start, self.on_agent_end = own.on_agent_start, own.on_agent_end
        self.on_llm_start, self.on_tool_end = own.on_llm_start, own.on_tool_end

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self._own.on_llm_end(context, agent, response)
        usage, tools = response.usage, self._turn.tools
        is_known = usage.input_tokens or usage.output_tokens
        self._turn.count(*((usage.input_tokens, usage.output_tokens) if is_known else (None, None)))
        for item in response.output:
            if item.type == "mcp_call":  # The provider made this call to a hosted server.
                call = tools.real(item.name, item.arguments)
                call.result, call.error = item.output, as_text(item.error)
                if tools.must_not_run(item.name):
                    tools.refusal = f"{item.name} ran at the provider, where stubs cannot apply."
            elif item.type in ("web_search_call", "file_search_call", "code_interpreter_call"):
                tools.real(item.type.removesuffix("_call"), {})
            if item.type.startswith("mcp_"):
                self._turn.tool_names = None

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        await self._own.on_handoff(context, from_agent, to_agent)
        taken = (one for one in from_agent.handoffs if _target(one) is to_agent)
        name = _handoff_name(next(taken, to_agent))
        self._turn.tools.real(name, {}).result = {"assistant": to_agent.name}

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)
        tools = self._turn.tools
        if isinstance(tool, FunctionTool):
            _hook(tool)
        elif tool.name in tools.live:
            tools.real(tool.name, {})
        else:
            tools.refusal = (
                f"Stubs cannot apply to {tool.name}, so it was not run. "
                "To let it run, give it case_runs: live in the Spec."
            )
            raise TurnFailed(tools.refusal)


class _StubbedInvoker:
    """Takes the place of a tool's `on_invoke_tool`, and passes its other attributes through."""

    def __init__(self, name: str, invoke: Any) -> None:
        self._name, self._invoke = name, invoke
        # The SDK turns a tool's exception into a text for the model, and tells only this callback.
        if handled := getattr(invoke, "_on_handled_error", None):
            invoke._on_handled_error = partial(_report_error, handled)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._invoke, name)

    async def __call__(self, context: Any, text: str) -> Any:
        if (tools := _tools.get()) is None:
            raise RuntimeError(f"{self._name} was called outside a turn, so it was not run.")
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            problem = tools.real(self._name, text).error = "The arguments are not valid JSON."
            return problem
        if answered := await tools.answer_async(self._name, arguments):
            return as_text(answered.answer) or "null"
        real = tools.real(self._name, arguments)
        _running.set(real)
        try:
            result = await self._invoke(context, text)
        except Exception as error:
            real.error = str(error) or type(error).__name__
            raise
        real.result = result if real.error is None else None
        return result


def _report_error(handled: Any, tool: Any, error: Exception, *more: Any) -> None:
    _running.get().error = str(error) or type(error).__name__
    handled(tool, error, *more)


def _hook(tool: Any) -> None:
    if isinstance(tool, FunctionTool) and not isinstance(tool.on_invoke_tool, _StubbedInvoker):
        tool.on_invoke_tool = _StubbedInvoker(tool.name, tool.on_invoke_tool)


def _reachable(first: Any) -> list[Any]:
    found = [first]
    for agent in found:
        for target in map(_target, agent.handoffs):
            if target is not None and all(target is not known for known in found):
                found.append(target)
    return found


def _target(handoff: Any) -> Any:
    """Return the agent that a handoff leads to, or None if only a run can tell."""
    if not isinstance(handoff, Handoff):
        return handoff
    return handoff._agent_ref() if handoff._agent_ref else None


def _handoff_name(handoff: Any) -> str:
    is_agent = not isinstance(handoff, Handoff)
    return str(Handoff.default_tool_name(handoff) if is_agent else handoff.tool_name)


def _config(own: Any, instructions: str) -> Any:
    """Turn tracing off, and add the instructions to those of whichever agent is speaking."""

    async def add_instructions(data: Any) -> Any:
        given = (
            own.call_model_input_filter(data) if own.call_model_input_filter else data.model_data
        )
        given = await given if inspect.isawaitable(given) else given
        joined = "\n\n".join(filter(None, (given.instructions, instructions)))
        return dataclasses.replace(given, instructions=joined or None)

    return dataclasses.replace(own, tracing_disabled=True, call_model_input_filter=add_instructions)


def _message(said: ChatMessage) -> dict[str, Any]:
    is_text = said.role == "assistant" or isinstance(said.content, str)
    return {"role": said.role, "content": said.text if is_text else list(map(_part, said.parts))}


def _part(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.mime_type.startswith("image/"):
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    if part.data is None:
        return {"type": "input_file", "file_url": part.url}
    kind, _, subtype = part.mime_type.partition("/")
    if kind == "audio":
        audio = {"data": part.url.partition(",")[2], "format": subtype.replace("mpeg", "mp3")}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": "input_file", "file_data": part.url, "filename": f"file.{subtype}"}


CONNECTOR = OpenAIAgents
