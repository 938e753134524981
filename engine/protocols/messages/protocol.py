"""Writes Messages requests."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from engine.messages import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolDefinition,
    ToolMessage,
    read_arguments,
)
from engine.protocols.base import (
    Attachment,
    Body,
    CallIds,
    ModelRequest,
    cannot_carry,
    drop_neutral_parameters,
    set_within,
    without_route,
)
from engine.protocols.bodies import token_count
from engine.protocols.failures import ProviderError
from engine.protocols.messages.reader import THINKING_BLOCKS, MessagesReader
from engine.protocols.reply_buffer import ReplyBuffer
from engine.protocols.sdk import UNUSED_KEY, UNUSED_URL, Sdk, SdkProtocol
from engine.schema.content import TextPart

Block = dict[str, Any]

# The protocol demands `max_tokens`. This is sent if the user set none, on top of a thinking budget.
DEFAULT_REPLY_TOKENS = 16_384
# The current version refuses the sampling parameters, which the first version takes.
_CURRENT_VERSION, _FIRST_VERSION = "2026-10-21", "2023-06-01"
_SAMPLING = frozenset({"temperature", "top_p", "top_k"})
_VALID_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ABOUT_THINKING = re.compile(r"(?:thinking|signature).*block|block.*thinking|block_binding", re.I)
_LONGEST_REPLY = re.compile(r"max_tokens: \d+ > (\d{1,7})")
_ONLY_IN_CHAT = re.compile(r"\b(seed|frequency_penalty|presence_penalty|logit_bias|logprobs)\b")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_JSON_ALONE = "Answer with one JSON object alone."


class MessagesProtocol(SdkProtocol):
    path = "/messages"
    limit_parameters = ("max_tokens",)
    needs_limit = True
    model_list_query = {"limit": "1000"}

    def import_sdk(self, http_client: Any) -> Sdk:
        import anthropic

        client = anthropic.AsyncAnthropic(
            api_key=UNUSED_KEY,
            base_url=UNUSED_URL,
            max_retries=0,
            http_client=http_client,
            open_telemetry=False,
        )
        return Sdk(client, anthropic.AsyncStream[object], anthropic.APIError)

    def url(self, base_url: str, path: str | None = None) -> str:
        """Add `/v1` if the base URL lacks it, as those in Anthropic's own examples do."""
        has_version = without_route(urlsplit(base_url).path).endswith("/v1")
        return super().url(base_url, ("" if has_version else "/v1") + (path or self.path))

    def headers(self, body: Body) -> dict[str, str]:
        samples = not _SAMPLING.isdisjoint(body)
        return {"anthropic-version": _FIRST_VERSION if samples else _CURRENT_VERSION}

    def body(self, request: ModelRequest) -> Body:
        from anthropic import transform_schema

        body = {**request.parameters, "model": request.model}
        system = [each.text for each in request.messages[:1] if isinstance(each, SystemMessage)]
        if body.get("response_format") == {"type": "json_object"}:
            system.append(_JSON_ALONE)  # The protocol has no JSON mode without a schema.
        self._translate_parameters(body)
        _translate_tool_choice(body, has_tools=bool(request.tools))
        if system:
            body["system"] = "\n\n".join(system)
        body["messages"] = _messages(request)
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.answer_schema:
            shape = {"type": "json_schema", "schema": transform_schema(request.answer_schema)}
            set_within(body, "output_config", "format", shape)
        if request.stream:
            body["stream"] = True
        return body

    def reader(self, body: Body, reply: ReplyBuffer, confidential: Sequence[str]) -> MessagesReader:
        return MessagesReader(reply, confidential)

    def lowest_limit(self, body: Body) -> int:
        return _thinking_budget(body) + 1

    def adapt(self, body: Body, error: ProviderError) -> bool:
        if error.status != 400:
            return False
        if (longest := _LONGEST_REPLY.search(str(error))) and int(longest[1]) < body["max_tokens"]:
            body["max_tokens"] = int(longest[1])
            return True
        # Thinking is signed together with all that came before it. A guard's correction, a new
        # prompt or another model breaks the signature, and the conversation goes on without it.
        return bool(_ABOUT_THINKING.search(str(error))) and _drop_thinking(body)

    def advice(self, error: ProviderError) -> str:
        if error.status == 400 and (named := _ONLY_IN_CHAT.search(str(error))):
            return f"The protocol messages has no {named[1]}. Remove it from the parameters."
        return ""

    def _translate_parameters(self, body: Body) -> None:
        """Give Chat Completions' parameters their names here. All others are sent as they are."""
        drop_neutral_parameters(body)
        body["max_tokens"] = self.reply_limit(body) or DEFAULT_REPLY_TOKENS + _thinking_budget(body)
        body.pop("max_completion_tokens", None)
        if not body.get("store"):
            body.pop("store", None)
        if stop := body.pop("stop", None):
            body.setdefault("stop_sequences", [stop] if isinstance(stop, str) else stop)
        for name in ("safety_identifier", "user"):
            if user := body.pop(name, None):
                set_within(body, "metadata", "user_id", user)
        if body.get("service_tier") == "default":
            body["service_tier"] = "standard_only"
        effort = body.pop("reasoning_effort", None)
        if effort == "none":
            body.setdefault("thinking", {"type": "disabled"})
        elif effort is not None:
            set_within(body, "output_config", "effort", "low" if effort == "minimal" else effort)
        match body.pop("response_format", None):
            case {"type": "json_schema", "json_schema": {"schema": schema}}:
                shape = {"type": "json_schema", "schema": schema}
                set_within(body, "output_config", "format", shape)
            case None | {"type": "text" | "json_object"}:
                pass
            case shape:
                set_within(body, "output_config", "format", shape)


def _translate_tool_choice(body: Body, *, has_tools: bool) -> None:
    match body.get("tool_choice"):
        case str(choice):
            body["tool_choice"] = {"type": _TOOL_CHOICES.get(choice, choice)}
        case {"type": "function", "function": {"name": name}}:
            body["tool_choice"] = {"type": "tool", "name": name}
    one_at_a_time = body.pop("parallel_tool_calls", None) is False
    if one_at_a_time and has_tools and body.get("tool_choice") != {"type": "none"}:
        set_within(body, "tool_choice", "type", "auto")
        set_within(body, "tool_choice", "disable_parallel_tool_use", True)


def _thinking_budget(body: Body) -> int:
    return token_count(body.get("thinking"), "budget_tokens") or 0


def _tool(tool: ToolDefinition) -> Block:
    fields = tool.given_fields()
    schema = {"type": "object", **fields.pop("parameters", {})}
    return fields | {"input_schema": schema}


def _messages(request: ModelRequest) -> list[dict[str, Any]]:
    """Join neighbours of one role, so that all results of a step open one message of the user's."""
    ids = CallIds(_VALID_CALL_ID)
    messages: list[dict[str, Any]] = []
    for message in request.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        # The protocol refuses a text block that is blank.
        blocks = [b for b in _blocks(message, request, ids) if b.get("text", "x").strip()]
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    return messages


def _blocks(message: Message, request: ModelRequest, ids: CallIds) -> Iterator[Block]:
    if isinstance(message, SystemMessage):
        return
    if isinstance(message, AssistantMessage):
        yield from _assistant_blocks(message, ids)
    elif isinstance(message, ToolMessage):
        call_id = ids.of_result(message.call_id)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": message.text}
        yield {**result, "is_error": True} if message.is_error else result
    elif isinstance(message.content, str):
        yield {"type": "text", "text": message.content}
    else:
        yield from (_part(request.loaded(part)) for part in message.content)


def _assistant_blocks(message: AssistantMessage, ids: CallIds) -> Iterator[Block]:
    """Rebuild a reply's blocks, taking its text and its calls from the message itself."""
    state = message.provider_state
    if state and state.protocol == "messages":
        outline = state.fields["blocks"]
    else:
        outline = [{"type": "text"}, *[{"type": "tool_use"}] * len(message.tool_calls)]
    calls = iter(message.tool_calls)
    for block in outline:
        if block["type"] == "tool_use":
            call = next(calls)
            arguments = read_arguments(call.arguments)
            given = arguments if isinstance(arguments, dict) else {}
            yield block | {"id": ids.of_call(call.id), "name": call.name, "input": given}
        elif block["type"] == "text":
            yield {"text": message.text or "", **block}
        else:
            yield block


def _drop_thinking(body: Body) -> bool:
    messages = [
        {**message, "content": [b for b in message["content"] if b["type"] not in THINKING_BLOCKS]}
        for message in body["messages"]
    ]
    if messages == body["messages"]:
        return False
    body["messages"] = [message for message in messages if message["content"]]
    return True


def _part(part: TextPart | Attachment) -> Block:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    if part.kind not in ("image", "pdf"):
        raise cannot_carry("messages", part)
    if part.url.startswith("data:"):
        source = {"type": "base64", "media_type": part.mime_type, "data": part.base64}
    else:
        source = {"type": "url", "url": part.url}
    return {"type": "image" if part.kind == "image" else "document", "source": source}
