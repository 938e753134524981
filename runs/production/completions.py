"""Reads turns that are requested in OpenAI's protocol, where the caller sends the whole history.

A tool that the caller runs goes out as a tool call whose id names the pause. Its result then
resumes the same run, which still knows the calls that were made on the server.
"""

from typing import Any, Literal, Self
from uuid import UUID

from pydantic import Field, model_validator

from assistants.versions import VersionChoice
from engine import limits
from engine.errors import Invalid
from engine.messages import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolDefinition,
    ToolMessage,
    split_at_last_turn,
    user_places,
)
from engine.protocols.chat.callers import read_history
from engine.schema.base import FieldError, Identifier, Json, JsonObject, Strict, Text
from engine.wording import listing
from runs.models import Exchange
from runs.production.caller_calls import exchange_id_in, with_providers_messages
from runs.production.reading import result_of
from runs.production.requests import (
    ClientContext,
    MessageBody,
    PauseAnswer,
    ResumeTurn,
    SendMessage,
)
from workspaces.actors import Actor
from workspaces.errors import NotFound

# The version that was tested decides these. Clients send them unasked, so they are not refused.
_DECIDED_BY_THE_SPEC = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed", "logit_bias"),
    *("frequency_penalty", "presence_penalty", "logprobs", "top_logprobs", "response_format"),
    *("parallel_tool_calls", "reasoning_effort", "verbosity", "service_tier", "prediction"),
    *("modalities", "audio", "web_search_options", "moderation"),
)
_ABOUT_THE_CALLER = (
    *("user", "metadata", "store", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)


class CallersFunction(Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: Text | None = None
    parameters: JsonObject | None = None
    strict: bool | None = None


class CallersTool(Strict):
    type: Literal["function"]
    function: CallersFunction


class StreamOptions(Strict):
    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class Completion(Strict):
    """OpenAI's other parameters are accepted and ignored: the Spec decides them."""

    model: str = Field(pattern=r"^[^\x00]{1,200}$")
    """This is the assistant's slug."""
    messages: list[dict[str, Any]] = Field(min_length=1, max_length=limits.HISTORY_MESSAGES)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    tools: list[CallersTool] | None = Field(None, max_length=limits.TOOL_CALLS_PER_STEP)
    """The caller runs these tools, which are offered beside the Spec's own."""
    tool_choice: Json = None
    """`none` withholds `tools`. Anything else leaves the choice to the model."""
    n: int | None = None
    variables: dict[Identifier, Text] = {}
    version: VersionChoice | None = None
    conversation_id: UUID | None = None
    """Go on with a stored conversation. Only the last of `messages` is then read."""

    _ignored: list[str] = []

    @model_validator(mode="after")
    def _asks_for_one_reply(self) -> Self:
        if self.n not in (None, 1):
            raise FieldError("n", "Must be 1: a turn's tools are real, so it is played once.")
        return self

    @classmethod
    def read(cls, data: Any) -> Self:
        if not isinstance(data, dict):
            return cls.parse(data)
        unused = (*_DECIDED_BY_THE_SPEC, *_ABOUT_THE_CALLER)
        request = cls.parse({key: value for key, value in data.items() if key not in unused})
        request._ignored = [name for name in _DECIDED_BY_THE_SPEC if data.get(name) is not None]
        if request.tool_choice not in (None, "none", "auto"):
            request._ignored.append("tool_choice")
        return request

    def context(self, before: list[Message], after: list[Message]) -> ClientContext:
        offered = [] if self.tool_choice == "none" else self.tools or []
        ignored = f"The Spec decides the model's parameters. Ignored: {listing(self._ignored)}."
        tools = [ToolDefinition(**tool.function.dump()) for tool in offered]
        return ClientContext(before, after, tools, [ignored] if self._ignored else [])


def turn_request(actor: Actor, request: Completion) -> SendMessage | ResumeTurn:
    """Decide whether the messages start a turn or answer one that is paused."""
    history = read_history(request.messages)
    last = next((each for each in reversed(history) if type(each) is not SystemMessage), None)
    if isinstance(last, ToolMessage) and (resumed := _resume(actor, request, last)):
        return resumed
    split = split_at_last_turn(with_providers_messages(actor.workspace.id, request.model, history))
    if split is None or isinstance(last, AssistantMessage):
        raise Invalid.at("messages", "Must end with a user's message, or with a tool's result.")
    before, latest, after = split
    if after and request.conversation_id:
        raise Invalid.at("messages", "This conversation asked for no tool call with that id.")
    try:
        message = MessageBody.parse(
            {"content": latest.content}
            | request.model_dump(include={"variables", "conversation_id"})
            | {"version": request.version}
        )
    except Invalid as error:
        raise error.under(f"messages.{user_places(history)[-1]}") from None
    return SendMessage(request.model, message, context=request.context(before, after))


def _resume(actor: Actor, request: Completion, message: ToolMessage) -> ResumeTurn | None:
    """Build the request that resumes a paused turn, or return None if we did not make the call."""
    ours = exchange_id_in(message.call_id)
    pause = Exchange.objects.by_id(actor.workspace.id, [ours]).first() if ours else None
    result = result_of(pause) if pause else None
    if not pause or not result or not result.pending:
        return None
    if pause.assistant.slug != request.model:
        raise NotFound("That tool call was made by another assistant.")
    given = PauseAnswer(pending=result.pending.id, result=message.text)
    return ResumeTurn(pause.conversation_id, given)
