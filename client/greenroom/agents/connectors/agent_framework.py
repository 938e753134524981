"""Plays Microsoft Agent Framework agents. The state is a session, and middleware answers tools.

A session cannot be wound back in a history store or at a service. So each is continued only
once: a turn that is played again gets a new session, with the messages as they were.
"""

import copy
from dataclasses import dataclass, field
from typing import Any

from agent_framework import (
    AgentMiddlewareLayer,
    BaseAgent,
    Content,
    FunctionInvocationLayer,
    FunctionMiddleware,
    FunctionTool,
    HistoryProvider,
    InMemoryHistoryProvider,
    Message,
    Workflow,
    WorkflowAgent,
)

from greenroom.agents.connectors.base import Connector, Reply, Turn, Unsupported, class_names
from greenroom.agents.json_values import as_text
from greenroom.agents.messages import ChatMessage


@dataclass
class _State:
    session: Any = None
    messages: list[Any] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)
    """The session's state held this, besides its history."""


class AgentFramework(Connector):
    framework = "Microsoft Agent Framework"

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        if isinstance(agent, Workflow | WorkflowAgent):
            raise Unsupported(
                "A workflow keeps one state for all sessions, so cases would see each other. "
                "Pass a function that builds a new workflow and runs it on the messages."
            )
        if not isinstance(agent, BaseAgent):
            raise Unsupported("Pass the Agent.")
        self.applies_stubs = isinstance(agent, AgentMiddlewareLayer) and isinstance(
            getattr(agent, "client", None), FunctionInvocationLayer
        )
        providers = agent.context_providers
        if stores := [one for one in providers if not isinstance(one, InMemoryHistoryProvider)]:
            self.notes.append(f"Each turn is written to its providers: {class_names(stores)}.")
        defaults = getattr(agent, "default_options", {})
        if defaults.get("store", getattr(getattr(agent, "client", 0), "STORES_BY_DEFAULT", False)):
            self.notes.append("The model's service stores each conversation.")
        tools = defaults.get("tools") or ()
        functions = [tool for tool in tools if isinstance(tool, FunctionTool)]
        self._hooked = {tool.name for tool in functions} if self.applies_stubs else set()
        # Providers, MCP servers and a run's options can each add tools as it runs.
        may_gain = stores or getattr(agent, "mcp_tools", None) or "tools" in options
        if self.applies_stubs and len(functions) == len(tools) and not may_gain:
            self.tool_names = self._hooked
        if len(functions) < len(tools):
            self.notes.append("Its hosted tools run at the service, where stubs cannot apply.")

    async def play(self, state: Any, turn: Turn) -> Reply:
        state = state or _State()
        new_messages = [_message(said) for said in turn.new_messages]
        messages = [*state.messages, *copy.deepcopy(new_messages)]
        session, state.session = state.session, None
        if session is None:
            session, new_messages = self.agent.create_session(), copy.deepcopy(messages)
            session.state.update(turn.variables | copy.deepcopy(state.kept))
        options, hook = dict(self.options), _Stubs(turn)
        if self.applies_stubs:
            options["middleware"] = [*options.get("middleware", ()), hook]
        if turn.instructions and hasattr(self.agent, "default_options"):
            options["options"] = {"instructions": turn.instructions, **options.get("options", {})}
        elif turn.instructions:
            new_messages.insert(0, Message("system", [turn.instructions]))
        written: list[Any] = []
        while True:
            response = await self.agent.run(new_messages, session=session, **options)
            usage = response.usage_details or {}
            turn.count(usage.get("input_token_count"), usage.get("output_token_count"))
            written += response.messages
            if not (approvals := _approvals(response.user_input_requests, turn)):
                break
            hook.seen |= {one.function_call.call_id for one in approvals if not one.approved}
            turn.resume()
            new_messages = [Message("user", approvals)]
        _report_others(written, turn, hook.seen, self._hooked)
        # `response.text` also holds what was said beside tool calls.
        last = response.messages[-1] if response.messages else None
        text = last.text if last and last.role == "assistant" else None
        after = _State(session, [*messages, *_without_approvals(written)], self._kept(session))
        return Reply(text, after, waiting=bool(response.user_input_requests))

    def _kept(self, session: Any) -> dict[str, Any]:
        providers = self.agent.context_providers
        histories = {one.source_id for one in providers if isinstance(one, HistoryProvider)}
        return copy.deepcopy({k: v for k, v in session.state.items() if k not in histories})


def _approvals(requests: list[Any], turn: Turn) -> list[Any]:
    """Answer all of a response's requests from the case, or else none of them."""
    if any(one.type != "function_approval_request" for one in requests):
        return []
    calls = [one.function_call for one in requests]
    decided = turn.answers.decide([(call.name, call.parse_arguments()) for call in calls]) or []
    return [
        one.to_function_approval_response(ok) for one, ok in zip(requests, decided, strict=False)
    ]


def _without_approvals(messages: list[Any]) -> list[Any]:
    """Leave answered requests out of the history, so that a new session cannot act on them."""
    kept = []
    for message in map(copy.copy, messages):
        message.contents = [
            c for c in message.contents if not c.type.startswith("function_approval")
        ]
        if message.contents:
            kept.append(message)
    return kept


class _Stubs(FunctionMiddleware):
    """Answers tool calls. It runs after the agent's own middleware, which can still refuse one."""

    def __init__(self, turn: Turn) -> None:
        self._tools = turn.tools
        self.seen: set[str] = set()

    async def process(self, context: Any, call_next: Any) -> None:
        self.seen.add(context.metadata.get("call_id"))
        name, arguments = context.function.name, context.arguments
        if stub := await self._tools.answer_async(name, arguments):
            context.result = as_text(stub.answer) or "null"
            return
        real = self._tools.real(name, arguments)
        try:
            await call_next()
        except Exception as error:
            real.error = str(error) or type(error).__name__
            raise
        real.result = _result(context.result)


def _report_others(messages: list[Any], turn: Turn, seen: set[str], hooked: set[str]) -> None:
    """Report the calls that missed the middleware: a service's, and any that could not be made."""
    contents = [content for message in messages for content in message.contents]
    calls = {one.call_id: one for one in contents if one.type == "function_call"}
    for one in contents:
        call = calls.get(one.call_id) if one.type == "function_result" else None
        if call is None or call.call_id in seen:
            continue
        if one.exception:
            turn.tools.real(call.name, call.parse_arguments()).error = one.exception
        elif call.name not in hooked:  # Or else the agent's own middleware held it back.
            turn.tools.real(call.name, call.parse_arguments()).result = one.result
            if call.name in turn.tools.stubbed:
                turn.tools.refusal = f"{call.name} ran for real, where its stub cannot apply."
            elif turn.tools.must_not_run(call.name):
                turn.tools.refusal = f"{call.name} ran for real, where the sandbox cannot apply."


def _result(result: Any) -> Any:
    if isinstance(result, list) and all(isinstance(one, Content) for one in result):
        return "\n".join(one.text or f"[{one.type}]" for one in result)
    return result


def _message(said: ChatMessage) -> Any:
    contents = [
        part if isinstance(part, str) else Content.from_uri(part.url, media_type=part.mime_type)
        for part in said.parts
    ]
    return Message(said.role, contents)


CONNECTOR = AgentFramework
