"""Plays Google ADK agents. The state is a session, and a plugin answers tool calls.

A session is continued only once. A turn that is played again gets a new one, with the events as
they were, so what a failed turn appended is never read.
"""

import inspect
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner, Runner
from google.adk.tools import BaseTool
from google.adk.workflow import BaseNode
from google.genai import types

from greenroom.agents.case_answers import DECLINED
from greenroom.agents.connectors.base import (
    Connector,
    Reply,
    Turn,
    TurnFailed,
    Unsupported,
    class_names,
)
from greenroom.agents.json_values import as_text
from greenroom.agents.messages import ChatMessage, Media
from greenroom.agents.tools import NO_SUCH_TOOL, Call

# These tools are the framework's own. They steer the run and touch nothing outside it.
_OWN_TOOLS = (
    "transfer_to_agent",
    "exit_loop",
    "finish_task",
    "set_model_response",
    "get_user_choice",
    "adk_request_input",
)
_CONFIRMATION = "adk_request_confirmation"
# The framework reports a model's silence as an error.
_SILENCE = ("MODEL_RETURNED_NO_CONTENT", "STOP")

_turn: ContextVar[Turn] = ContextVar("turn")


@dataclass
class _State:
    session: Any = None
    events: list[Any] = field(default_factory=list)


class GoogleAdk(Connector):
    framework = "Google ADK"

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, dict(options))
        self._first_state = self.options.pop("state", {})
        if isinstance(agent, BaseNode):
            agent = App(name="greenroom", root_agent=agent)
        self._runner = InMemoryRunner(app=agent) if isinstance(agent, App) else agent
        if not isinstance(self._runner, Runner):
            raise Unsupported("Pass an agent, an App or a Runner.")
        if plugins := self._runner.plugin_manager.plugins:
            self.notes.append(f"Its plugins run for real, and may write: {class_names(plugins)}.")
        if self._runner is self.agent:
            kinds = ("session", "artifact", "memory")
            services = filter(None, (getattr(self._runner, f"{kind}_service") for kind in kinds))
            self.notes.append(
                f"Conversations are written to its {class_names(services)}, "
                "as users named greenroom-…."
            )
        if "{" in str(getattr(self._runner.agent, "instruction", "")):
            self.notes.append(
                "Its instruction reads session state, so a turn fails without those variables."
            )
        self.tool_names = _tool_names(self._runner.agent)
        self._runner.plugin_manager.register_plugin(_Hooks(name="greenroom"))

    async def play(self, state: Any, turn: Turn) -> Reply:
        _turn.set(turn)
        state, sessions = state or _State(), self._runner.session_service
        session, state.session = state.session, None
        *given, last = turn.new_messages
        if session is None:
            session = await sessions.create_session(
                app_name=self._runner.app_name,
                user_id=f"greenroom-{uuid4()}",
                state=self._first_state | turn.variables,
            )
            for event in state.events:
                await sessions.append_event(session, event.model_copy(deep=True))
        for said in given:
            author = "user" if said.role == "user" else self._runner.agent.name
            event = Event(author=author, invocation_id=f"e-{uuid4()}", content=_content(said))
            await sessions.append_event(session, event)
        place = {"user_id": session.user_id, "session_id": session.id}
        message = _content(last)
        while True:
            run = self._runner.run_async(new_message=message, **place, **self.options)
            async with aclosing(run):
                events = [event async for event in run if not event.partial]
            reply, open_calls = Reply(_text_in(events)), _open_calls(events, turn)
            if not open_calls or (message := _responses(open_calls, turn)) is None:
                break
            turn.resume()
        reply.waiting = bool(open_calls)
        session = await sessions.get_session(app_name=self._runner.app_name, **place)
        reply.state = _State(session, list(session.events))
        return reply


def _tool_names(agent: Any) -> set[str] | None:
    """List the tools, or return None if some show only in a run, as those of a toolset do."""
    if not isinstance(agent, BaseAgent):
        return None
    found = {"transfer_to_agent"} if agent.sub_agents and hasattr(agent, "tools") else set()
    for tool in getattr(agent, "tools", ()):
        name = tool.name if isinstance(tool, BaseTool) else getattr(tool, "__name__", None)
        if name is None or hasattr(tool, "agent"):
            return None
        found.add(name)
    for child in agent.sub_agents:
        if (inner := _tool_names(child)) is None:
            return None
        is_called_as_tool = getattr(child, "mode", None) in ("task", "single_turn")
        found |= inner | ({child.name} if is_called_as_tool else set())
    return found


def _open_calls(events: list[Any], turn: Turn) -> list[Any]:
    """List the calls that wait. A stub or the sandbox stands for a long-running tool's result."""
    answered = turn.tools.stubbed | {call.name for call in turn.tools.calls if call.sandboxed}
    return [
        call
        for event in events
        for call in event.get_function_calls()
        if call.id in (event.long_running_tool_ids or ()) and call.name not in answered
    ]


def _responses(calls: list[Any], turn: Turn) -> Any:
    """Answer confirmations and questions from the case, or return None if one has no answer."""
    confirmations = [call for call in calls if call.name == _CONFIRMATION]
    originals = [call.args["originalFunctionCall"] for call in confirmations]
    decided = turn.answers.decide([(one["name"], one.get("args")) for one in originals])
    if confirmations and decided is None:
        return None
    decisions, parts = iter(decided or ()), []
    for call in calls:
        response: dict[str, Any]
        if call.name == _CONFIRMATION:
            response = {"confirmed": next(decisions)}
        else:
            given = turn.answers.provide([call.name], call.args, or_only=call.name in _OWN_TOOLS)
            if given is None:
                return None
            response = given if isinstance(given, dict) else {"result": given}
        answer = types.FunctionResponse(id=call.id, name=call.name, response=response)
        parts.append(types.Part(function_response=answer))
    return types.Content(role="user", parts=parts)


def _text_in(events: list[Any]) -> str | None:
    text = None
    for event in events:
        parts = (event.content and event.content.parts) or ()
        said = "".join(part.text for part in parts if part.text and not part.thought)
        if event.get_function_calls():
            text = None
        elif event.is_final_response():
            text = said or as_text(event.output) or text
    last = events[-1] if events else None
    if last and last.error_code and not text and last.error_code not in _SILENCE:
        raise TurnFailed(f"{last.error_code}: {last.error_message or 'The model gave no reply.'}")
    return text


class _Hooks(BasePlugin):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._running: dict[int, Call] = {}

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> None:
        turn = _turn.get()
        if turn.tool_names is not None:  # The framework adds tools of its own in some modes.
            turn.tool_names = turn.tool_names | set(llm_request.tools_dict)
        if instructions := turn.instructions:
            llm_request.append_instructions([instructions])

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> None:
        if not llm_response.partial:
            usage = llm_response.usage_metadata or types.GenerateContentResponseUsageMetadata()
            _turn.get().count(usage.prompt_token_count, _output_tokens(usage))

    async def before_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any) -> Any:
        tools = _turn.get().tools
        if type(tool) is BaseTool:  # The framework puts this in place of an unknown name.
            tools.real(tool.name, tool_args).error = NO_SUCH_TOOL
            return None
        confirmation = tool_context.tool_confirmation
        if confirmation and not confirmation.confirmed:
            return {"error": DECLINED}
        is_own = tool.name in _OWN_TOOLS and tool.name not in tools.stubbed
        if not is_own and tools.would_answer(tool.name, tool_args):
            if (answer := await _run_agent_callbacks(tool, tool_args, tool_context)) is not None:
                return answer
            if stub := await tools.answer_async(tool.name, tool_args):
                return stub.answer if isinstance(stub.answer, dict) else {"result": stub.answer}
        if not await _needs_confirmation(tool, tool_args, tool_context):
            self._running[id(tool_context)] = tools.real(tool.name, tool_args)
        return None

    async def after_tool_callback(self, *, tool_context: Any, result: Any, **_: Any) -> None:
        if real := self._running.pop(id(tool_context), None):
            real.result = result

    async def on_tool_error_callback(self, *, tool_context: Any, error: Any, **_: Any) -> None:
        if real := self._running.pop(id(tool_context), None):
            real.error = str(error) or type(error).__name__


async def _run_agent_callbacks(tool: Any, arguments: Any, context: Any) -> Any:
    """Run the agent's callbacks and confirmations, which follow plugins, so a stub skips them."""
    agent = context.get_invocation_context().agent
    for callback in getattr(agent, "canonical_before_tool_callbacks", ()):
        answer = callback(tool=tool, args=arguments, tool_context=context)
        if (answer := await answer if inspect.isawaitable(answer) else answer) is not None:
            return answer
    if await _needs_confirmation(tool, arguments, context):
        context.request_confirmation(hint=f"Approve {tool.name}?")
        context.actions.skip_summarization = True
        return {"error": "This call needs a confirmation."}
    return None


async def _needs_confirmation(tool: Any, arguments: Any, context: Any) -> bool:
    if context.tool_confirmation:
        return False
    return await tool.check_require_confirmation(arguments, context) is True


def _content(said: ChatMessage) -> Any:
    role = "user" if said.role == "user" else "model"
    return types.Content(role=role, parts=list(map(_part, said.parts)))


def _part(part: str | Media) -> Any:
    if isinstance(part, str):
        return types.Part(text=part)
    if (data := part.data) is not None:
        return types.Part.from_bytes(data=data, mime_type=part.mime_type)
    return types.Part.from_uri(file_uri=part.url, mime_type=part.mime_type)


CONNECTOR = GoogleAdk


def _output_tokens(usage: Any) -> int | None:
    """Count reasoning once. Gemini leaves it out of the candidates, and OpenAI's models do not."""
    written: int | None = usage.candidates_token_count
    if written is None:
        return None
    given = (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0)
    includes_reasoning = usage.total_token_count == given + written
    return written if includes_reasoning else written + (usage.thoughts_token_count or 0)
