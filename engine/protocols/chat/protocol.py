"""Writes Chat Completions requests. The user's parameters are sent exactly as they were set."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from engine.messages import PROVIDER_STATE, AssistantMessage, UserMessage, to_stored
from engine.protocols.base import (
    Attachment,
    Body,
    ModelProtocol,
    ModelRequest,
    json_schema_format,
    short_call_id,
)
from engine.protocols.chat.reader import ChatReader
from engine.protocols.failures import ProviderError
from engine.protocols.reply_buffer import ReplyBuffer
from engine.schema.content import TextPart

_NEEDS_RESPONSES = re.compile(r"v1/responses|\bResponses API", re.IGNORECASE)
_ABOUT_A_CALL_ID = re.compile(r"tool call id was|tool_calls\S*\.id\b", re.IGNORECASE)
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")


class ChatProtocol(ModelProtocol):
    path = "/chat/completions"
    limit_parameters = ("max_tokens", "max_completion_tokens")

    def body(self, request: ModelRequest) -> Body:
        body = {**request.parameters, "model": request.model, "messages": chat_messages(request)}
        if request.tools:
            body["tools"] = [tool.to_stored() for tool in request.tools]
        if request.answer_schema:
            shape = json_schema_format(request.answer_schema)
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        if request.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def reader(self, body: Body, reply: ReplyBuffer, confidential: Sequence[str]) -> ChatReader:
        return ChatReader(reply, confidential)

    def adapt(self, body: Body, error: ProviderError) -> bool:
        if error.status not in (400, 422):
            return False
        if "stream_options" in body and "stream_options" in str(error):
            del body["stream_options"]
            return True
        return bool(_ABOUT_A_CALL_ID.search(str(error))) and _shorten_call_ids(body["messages"])

    def advice(self, error: ProviderError) -> str:
        if not _NEEDS_RESPONSES.search(str(error)):
            return ""
        return (
            "This model needs OpenAI's Responses protocol. Set the provider's protocol to "
            "responses on its page, or run "
            "`greenroom provider add NAME --update --protocol responses`."
        )


def chat_messages(request: ModelRequest) -> list[dict[str, Any]]:
    """Write the messages' stored form, with media loaded and without other protocols' state."""
    written = to_stored(request.messages)
    for message, fields in zip(request.messages, written, strict=True):
        if type(message) is AssistantMessage:
            fields.pop(PROVIDER_STATE, None)
        elif type(message) is UserMessage and not isinstance(message.content, str):
            fields["content"] = [_part(request.loaded(part)) for part in message.content]
    return written


def _part(part: TextPart | Attachment) -> Mapping[str, Any]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    if part.kind == "audio":
        audio = {"data": part.base64, "format": "wav" if "wav" in part.mime_type else "mp3"}
        return {"type": "input_audio", "input_audio": audio}
    if part.kind == "pdf":
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": part.url}}
    return {"type": f"{part.kind}_url", f"{part.kind}_url": {"url": part.url}}


def _shorten_call_ids(messages: list[dict[str, Any]]) -> bool:
    """Replace the ids that another provider or a caller made, and return True if there were any."""
    holders = [(call, "id") for each in messages for call in each.get("tool_calls", ())]
    holders += [(each, "tool_call_id") for each in messages if each["role"] == "tool"]
    foreign = [(holder, key) for holder, key in holders if not _SHORT_ID.fullmatch(holder[key])]
    for holder, key in foreign:
        holder[key] = short_call_id(holder[key])
    return bool(foreign)
