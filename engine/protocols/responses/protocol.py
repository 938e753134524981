"""Writes Responses requests. The whole history is sent each time, so OpenAI stores none of it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from engine.messages import AssistantMessage, SystemMessage, ToolDefinition, ToolMessage
from engine.protocols.base import (
    Attachment,
    Body,
    CallIds,
    ModelRequest,
    cannot_carry,
    drop_neutral_parameters,
    json_schema_format,
    set_within,
)
from engine.protocols.failures import ProviderError
from engine.protocols.reply_buffer import ReplyBuffer
from engine.protocols.responses.reader import ResponsesReader
from engine.protocols.sdk import UNUSED_KEY, UNUSED_URL, Sdk, SdkProtocol
from engine.schema.content import TextPart

Item = dict[str, Any]

_VALID_CALL_ID = re.compile(r".{1,64}")
_ABOUT_REASONING = re.compile(r"encrypted.content|'reasoning' item|\brs_\w+", re.IGNORECASE)
_ONLY_IN_CHAT = re.compile(
    r"'(seed|stop|frequency_penalty|presence_penalty|logit_bias|prediction|modalities|audio)'"
)


class ResponsesProtocol(SdkProtocol):
    path = "/responses"
    limit_parameters = ("max_output_tokens",)

    def import_sdk(self, http_client: Any) -> Sdk:
        import openai

        client = openai.AsyncOpenAI(
            api_key=UNUSED_KEY, base_url=UNUSED_URL, max_retries=0, http_client=http_client
        )
        return Sdk(client, openai.AsyncStream[object], openai.APIError)

    def body(self, request: ModelRequest) -> Body:
        body = {"store": False, **request.parameters, "model": request.model}
        self._translate_parameters(body)
        body["input"] = list(_input(request, is_stored=body["store"] is True))
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.answer_schema:
            shape = {"type": "json_schema", **json_schema_format(request.answer_schema)}
            set_within(body, "text", "format", shape)
        if request.stream:
            body["stream"] = True
        return body

    def reader(
        self, body: Body, reply: ReplyBuffer, confidential: Sequence[str]
    ) -> ResponsesReader:
        return ResponsesReader(body, reply, confidential)

    def lowest_limit(self, body: Body) -> int:
        return 16

    def adapt(self, body: Body, error: ProviderError) -> bool:
        """Leave out reasoning that another account or model encrypted, and this one cannot read."""
        items = body["input"]
        if error.status not in (400, 404) or not _ABOUT_REASONING.search(str(error)):
            return False
        body["input"] = list(_without_reasoning(items))
        return bool(body["input"] != items)

    def advice(self, error: ProviderError) -> str:
        if error.status == 400 and (named := _ONLY_IN_CHAT.search(str(error))):
            return (
                f"The protocol responses has no {named[1]}. Remove it from the parameters, "
                "or set the provider's protocol to chat."
            )
        return ""

    def _translate_parameters(self, body: Body) -> None:
        """Give Chat Completions' parameters their names here. All others are sent as they are."""
        drop_neutral_parameters(body)
        if limit := self.reply_limit(body):
            body["max_output_tokens"] = limit
        for name in ("max_tokens", "max_completion_tokens"):
            body.pop(name, None)
        if (effort := body.pop("reasoning_effort", None)) is not None:
            set_within(body, "reasoning", "effort", effort)
        if (verbosity := body.pop("verbosity", None)) is not None:
            set_within(body, "text", "verbosity", verbosity)
        if body.pop("logprobs", None):
            body.setdefault("include", ["message.output_text.logprobs"])
        match body.pop("response_format", None):
            case {"type": "json_schema", "json_schema": dict(shape)}:
                set_within(body, "text", "format", {"type": "json_schema", **shape})
            case shape if shape is not None:
                set_within(body, "text", "format", shape)
        match body.get("tool_choice"):
            case {"type": "function", "function": {"name": name}}:
                body["tool_choice"] = {"type": "function", "name": name}


def _tool(tool: ToolDefinition) -> Item:
    # Without `strict: false`, OpenAI may make every optional argument mandatory.
    return {"type": "function", "parameters": None, "strict": False, **tool.given_fields()}


def _input(request: ModelRequest, *, is_stored: bool) -> Iterator[Item]:
    ids = CallIds(_VALID_CALL_ID)
    for message in request.messages:
        if isinstance(message, SystemMessage):
            # Some models cache a leading message, and none caches `instructions`.
            yield {"role": "system", "content": message.text}
        elif isinstance(message, AssistantMessage):
            items = list(_assistant_items(message, ids))
            yield from items if is_stored or _is_replayable(items) else _without_reasoning(items)
        elif isinstance(message, ToolMessage):
            call_id = ids.of_result(message.call_id)
            yield {"type": "function_call_output", "call_id": call_id, "output": message.text}
        elif isinstance(message.content, str):
            yield {"role": "user", "content": message.content}
        else:
            yield {"role": "user", "content": [_part(request.loaded(p)) for p in message.content]}


def _assistant_items(message: AssistantMessage, ids: CallIds) -> Iterator[Item]:
    """Rebuild a reply's output, taking its text and its calls from the message itself."""
    state = message.provider_state
    if state and state.protocol == "responses":
        outline = state.fields["items"]
    else:
        outline = [{"type": "message"}] if message.text else []
        outline += [{"type": "function_call"}] * len(message.tool_calls)
    calls = iter(message.tool_calls)
    for item in outline:
        if item["type"] == "function_call":
            call = next(calls)
            call_id = ids.of_call(call.id)
            yield item | {"call_id": call_id, "name": call.name, "arguments": call.arguments}
        elif item["type"] == "message":
            yield _output_message(item, item.get("text", message.text) or "")
        else:
            yield item


def _output_message(item: Item, text: str) -> Item:
    message = {"type": "message", "role": "assistant", "content": text}
    if item.get("phase"):
        message["phase"] = item["phase"]
    if not item.get("id"):
        return message
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return message | {"id": item["id"], "status": "completed", "content": content}


def _is_replayable(items: list[Item]) -> bool:
    """Tell whether all reasoning comes with its content, since its id alone names nothing."""
    reasoning = (item for item in items if item["type"] == "reasoning")
    return all(item.get("encrypted_content") or item.get("content") for item in reasoning)


def _without_reasoning(items: list[Item]) -> Iterator[Item]:
    """Drop the other items' ids too, since OpenAI ties an id to the reasoning before it."""
    for item in items:
        if item.get("type") == "message" and "id" in item:
            yield _output_message({"phase": item.get("phase")}, item["content"][0]["text"])
        elif item.get("type") == "function_call":
            yield {key: value for key, value in item.items() if key != "id"}
        elif item.get("type") != "reasoning":
            yield item


def _part(part: TextPart | Attachment) -> Item:
    if isinstance(part, TextPart):
        return {"type": "input_text", "text": part.text}
    if part.kind == "image":
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    if part.kind == "pdf":
        return {"type": "input_file", "filename": "document.pdf", "file_data": part.url}
    raise cannot_carry("responses", part)
