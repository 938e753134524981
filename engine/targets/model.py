"""Answers with the Spec's model, which is offered the Spec's tools."""

from engine.environment import Endpoint
from engine.logs.steps import ModelCall
from engine.model.calls import ModelReply
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.play.tools.toolbox import toolbox_of
from engine.protocols.failures import ProviderError
from engine.protocols.finish_reasons import FILTERED, warning_for
from engine.schema.spec import ModelChoice
from engine.scrubbing import BLANK
from engine.targets.base import Target, TargetReply, TargetRequest

_FILTERED_REASON = "The provider's content filter stopped the reply."
_BAD_CALL_REASON = "The model wrote a tool call that its provider could not accept."


class ModelTarget(Target):
    async def reply(self, request: TargetRequest) -> TargetReply:
        return accept_reply(self.context, await call_model(self.context, request, self.spec))


async def call_model(
    context: PlayContext,
    request: TargetRequest,
    choice: ModelChoice,
    endpoint: Endpoint | None = None,
) -> ModelReply:
    """Send the conversation to a model, or to an agent's endpoint that speaks as one does."""
    toolbox, steps = toolbox_of(context.spec), request.turn.steps
    callers = request.progress.caller_tools
    extra = [tool for tool in callers if tool.name not in toolbox.schemas]
    try:
        return await context.calls.chat(
            "assistant",
            choice,
            request.messages,
            steps,
            tools=toolbox.definitions + extra,
            stream=context.stream,
            on_text=request.on_text,
            endpoint=endpoint,
        )
    except ProviderError as error:
        if error.bad_tool_call:
            # A production caller may read the reason, so only a test's reason quotes the call.
            reason = f"{_BAD_CALL_REASON} {error}" if context.case else _BAD_CALL_REASON
            raise Unfinished("no_reply", reason, fails=True) from None
        if not error.filtered:
            raise
        step = next(each for each in reversed(steps) if isinstance(each, ModelCall))
        step.finish_reason, step.calls_unreported = FILTERED, context.spec.target.runs_own_tools
        raise Unfinished("no_reply", _FILTERED_REASON) from None


def accept_reply(context: PlayContext, reply: ModelReply) -> TargetReply:
    """Log the warnings that a reply earns. Raise `Unfinished` if a content filter stopped it."""
    context.log.stand_in |= reply.step.stand_in
    warn_of_blanks(context, reply.text)
    if reply.step.finish_reason == FILTERED:
        raise Unfinished("no_reply", _FILTERED_REASON)
    if warning := warning_for(reply.step.finish_reason):
        context.warn(warning)
    return TargetReply(reply.text, reply.step.tool_calls, reply.message)


def warn_of_blanks(context: PlayContext, text: str | None) -> None:
    if text and BLANK in text:
        context.warn(f"A reply has {BLANK} in place of one of the workspace's keys or secrets.")
