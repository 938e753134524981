"""Plays PydanticAI agents. The state is a list of messages, and a capability answers tools."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import (
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ImageUrl,
    ToolDenied,
    VideoUrl,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ReinjectSystemPrompt
from pydantic_ai.exceptions import (
    ApprovalRequired,
    SkipToolExecution,
    ToolFailed,
    UnexpectedModelBehavior,
)
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.toolsets import ApprovalRequiredToolset
from pydantic_ai.usage import RunUsage

from greenroom.agents.case_answers import DECLINED
from greenroom.agents.connectors.base import Connector, Reply, Turn, Unsupported, class_names
from greenroom.agents.json_values import as_text
from greenroom.agents.messages import ChatMessage, Media
from greenroom.agents.tools import NO_SUCH_TOOL, Call

# These tools are the framework's own, and only reveal others.
_OWN_KINDS = ("tool-search", "capability-load")


class PydanticAI(Connector):
    framework = "PydanticAI"

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        if not isinstance(agent, AbstractAgent):
            raise Unsupported("Pass the Agent.")
        if agent.deps_type not in (object, type(None)) and "deps" not in options:
            wanted = getattr(agent.deps_type, "__name__", agent.deps_type)
            self.notes.append(
                f"It takes deps ({wanted}) and gets none, so a turn that reads them fails. "
                "Pass `greenroom.agents.with_options(agent, deps=...)` instead."
            )
        found: list[Any] = []
        agent.root_capability.apply(found.append)
        if added := [one for one in found if not type(one).__module__.startswith("pydantic_ai.")]:
            self.notes.append(
                f"Its capabilities run for real, and may write: {class_names(added)}."
            )
        if any(one.get_native_tools() for one in found):
            self.notes.append("Its native tools run at the provider, where stubs cannot apply.")

    async def play(self, state: Any, turn: Turn) -> Reply:
        *given, last = turn.new_messages
        hooks = _Hooks(
            turn, {n for each in self.agent.toolsets for n in getattr(each, "tools", ())}
        )
        capabilities = [*self.options.get("capabilities", ()), hooks]
        if given and state is None:
            # The framework takes any history to hold the system prompt already.
            capabilities.append(ReinjectSystemPrompt())
        usage = RunUsage()
        own = {"instructions": turn.instructions or None, "metadata": turn.variables or None}
        options = own | self.options | {"capabilities": capabilities}
        run = partial(self.agent.run, **options, conversation_id=turn.conversation, usage=usage)
        try:
            history = [*(state or ()), *map(_message, given)]
            result = await run(_prompt(last), message_history=history)
            while isinstance(result.output, DeferredToolRequests):
                if (results := await _results_for(result.output, turn)) is None:
                    return Reply(result.response.text, waiting=True)
                turn.resume()
                history = result.all_messages()
                result = await run(message_history=history, deferred_tool_results=results)
        except UnexpectedModelBehavior:
            # The framework asks again after an empty reply, and in the end gives up.
            if hooks.fell_silent:
                return Reply(None)
            raise
        finally:
            if usage.input_tokens or usage.output_tokens:
                turn.count(usage.input_tokens, usage.output_tokens)
        return Reply(as_text(result.output), result.all_messages())


async def _results_for(requests: Any, turn: Turn) -> Any:
    """Answer deferred tools from the case, or return None if one of them has no answer."""
    results, answers = DeferredToolResults(), turn.answers
    carded = [*requests.approvals, *(c for c in requests.calls if c.tool_name in answers.approve)]
    decided = answers.decide([(call.tool_name, call.args_as_dict()) for call in carded])
    if carded and decided is None:
        return None
    for call in requests.approvals:
        approved = answers.approve[call.tool_name]
        results.approvals[call.tool_call_id] = approved or ToolDenied(DECLINED)
    for call in requests.calls:  # The agent's caller runs these, so the case gives their results.
        name, arguments = call.tool_name, call.args_as_dict()
        has_result = name in answers.approve or name in turn.tools.stubbed
        if answers.approve.get(name) is False:
            result = DECLINED
        elif has_result and (answered := await turn.tools.answer_async(name, arguments)):
            result = answered.answer
        elif (result := answers.provide([name], arguments)) is not None:
            turn.tools.real(name, arguments).result = result
        else:
            return None
        results.calls[call.tool_call_id] = result
    return results


@dataclass
class _Hooks(AbstractCapability[Any]):
    turn: Turn
    registered: set[str]
    """These are the agent's function tools, even those that it hides from the model at times."""
    fell_silent: bool = False
    running: dict[str, Call] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        """Run last, so that the agent's own hooks can still refuse a call."""
        return CapabilityOrdering(position="innermost")

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        self.fell_silent = False
        offered = request_context.model_request_parameters.tool_defs
        # A tool that reveals others means that the list is not whole.
        if not any(tool.tool_kind in _OWN_KINDS for tool in offered.values()):
            self.turn.tool_names = {*(self.turn.tool_names or ()), *offered, *self.registered}
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        self.fell_silent = not (response.text or "").strip() and not response.tool_calls
        for call in response.tool_calls:
            if call.tool_name not in request_context.model_request_parameters.tool_defs:
                self.turn.tools.real(call.tool_name, call.args).error = NO_SUCH_TOOL
        return response

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        if tool_def.tool_kind in _OWN_KINDS:
            return args
        if _needs_approval(ctx, tool_def, args):
            raise ApprovalRequired
        stub = await self.turn.tools.answer_async(call.tool_name, call.args_as_dict())
        if stub is None:
            real = self.turn.tools.real(call.tool_name, call.args_as_dict())
            self.running[call.tool_call_id] = real
            return args
        raise SkipToolExecution(stub.answer) if stub.error is None else ToolFailed(stub.error)

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        try:
            result = await handler(args)
        except Exception as error:
            if real := self.running.pop(call.tool_call_id, None):
                real.error = str(error) or type(error).__name__
            raise
        if real := self.running.pop(call.tool_call_id, None):
            real.result = result
        return result


def _needs_approval(ctx: Any, tool_def: Any, args: Any) -> bool:
    """Say whether a toolset wants approval. It asks beneath the hook, so a stub would skip it."""
    toolset, tool = ctx.tool_manager.toolset, ctx.tool_manager.tools[tool_def.name]
    while toolset is not None and not ctx.tool_call_approved:
        if isinstance(toolset, ApprovalRequiredToolset) and toolset.approval_required_func(
            ctx, tool.tool_def, args
        ):
            return True
        if hasattr(toolset, "wrapped"):
            toolset = toolset.wrapped
        else:
            toolset, tool = getattr(tool, "source_toolset", None), getattr(tool, "source_tool", 0)
    return False


def _message(said: ChatMessage) -> Any:
    if said.role == "assistant":
        return ModelResponse([TextPart(said.text)])
    return ModelRequest([UserPromptPart(_prompt(said))])


def _prompt(said: ChatMessage) -> Any:
    return said.content if isinstance(said.content, str) else list(map(_part, said.parts))


def _part(part: str | Media) -> Any:
    if isinstance(part, str):
        return part
    if (data := part.data) is not None:
        return BinaryContent(data, media_type=part.mime_type)
    link = VideoUrl if part.mime_type.startswith("video/") else ImageUrl
    return link(part.url, media_type=part.mime_type)


CONNECTOR = PydanticAI
