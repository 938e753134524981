"""Who speaks for the assistant: its model, a case's `replies`, or an outside agent."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, RequestedCall
from engine.model.failures import ProviderError
from engine.model.finish_reasons import FILTERED, warning_for
from engine.model.wire import REPORT_FIELD
from engine.play import agents
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.play.history import Message
from engine.play.state import Progress, State
from engine.play.toolbox import toolbox_of
from engine.scrubbing import BLANK

_STOPPED = "The provider's content filter stopped the reply."


@dataclass
class Speech:
    text: str | None
    tool_calls: list[RequestedCall] = field(default_factory=list)
    message: Message = field(default_factory=dict)
    """As the provider wrote it. Some need their own fields back in the next request."""


async def speak(
    context: PlayContext,
    turn: Turn,
    state: State,
    progress: Progress,
    on_text: Callable[[str], None] | None,
) -> Speech:
    spec = context.spec
    messages = _with_prompt(context, [*state.history, *progress.messages], progress.correction)
    if context.case is not None and context.case.replies is not None:
        context.calls.prompt_sizes.add(messages)
        return _repeat(context, context.case.replies, turn, messages)
    if spec.agent and spec.agent.attached:
        context.calls.prompt_sizes.add(messages)
        number, uses = state.turns + 1, progress.stub_uses
        return Speech(await agents.ask_attached(context, turn, messages, number=number, uses=uses))

    toolbox = toolbox_of(spec)
    extra = [t for t in progress.caller_tools if t["function"]["name"] not in toolbox.schemas]
    try:
        reply = await context.calls.chat(
            "assistant",
            agents.choice_of(spec) if spec.agent else spec,
            messages,
            turn.steps,
            tools=toolbox.definitions + extra,
            stream=context.stream,
            on_text=on_text,
            endpoint=agents.endpoint_of(context, spec.agent) if spec.agent else None,
        )
    except ProviderError as error:
        if not error.filtered:
            raise
        step = next(each for each in reversed(turn.steps) if isinstance(each, ModelCall))
        step.finish_reason, step.calls_unreported = FILTERED, spec.agent is not None
        raise Unfinished("no_reply", _STOPPED) from None
    context.log.stand_in |= reply.step.stand_in
    if reply.text and BLANK in reply.text:
        context.warn(f"A reply has {BLANK} in place of one of the workspace's keys or secrets.")
    if spec.agent:
        agents.log_reported_calls(turn, reply.step, reply.message.pop(REPORT_FIELD, None))
    if reply.step.finish_reason == FILTERED:
        raise Unfinished("no_reply", _STOPPED)
    if warning := warning_for(reply.step.finish_reason):
        context.warn(warning)
    return Speech(reply.text, reply.tool_calls, reply.message)


def _with_prompt(context: PlayContext, history: list[Message], correction: str) -> list[Message]:
    """One system message, first, since many servers take no other."""
    callers = (message["content"] for message in history if message["role"] == "system")
    prompt = "\n\n".join(filter(None, [context.prompt(), *callers, correction]))
    rest = [message for message in history if message["role"] != "system"]
    return [{"role": "system", "content": prompt}, *rest] if prompt else rest


def _repeat(
    context: PlayContext, replies: list[str], turn: Turn, messages: list[Message]
) -> Speech:
    if context.replies_used == len(replies):
        reason = (
            f"The run asked for reply {len(replies) + 1}, but replies holds only {len(replies)}."
            if replies
            else "A message got through to the model, but replies: [] allows no model call."
        )
        raise Unfinished("no_reply", reason, fails=True)
    text = replies[context.replies_used]
    context.replies_used += 1
    context.log.stand_in = True
    step = ModelCall(role="assistant", stand_in=True, reply=text)
    step.messages = context.calls.prompts.add(step.role, messages)
    step.input_tokens = step.output_tokens = step.cost = 0
    turn.steps.append(step)
    return Speech(text)
