"""Reads the messages that callers and imported files give in the form of Chat Completions."""

from typing import Any

from engine import limits
from engine.errors import Invalid
from engine.logs.steps import RequestedCall
from engine.messages import AssistantMessage, Message, SystemMessage, ToolMessage, UserMessage
from engine.schema.base import Strict
from engine.schema.content import Content, parts_of, text_of

_MEDIA = {"image_url": "image", "video_url": "video"}
_AUDIO = {"mp3": "audio/mpeg", "wav": "audio/wav"}


class _WithContent(Strict):
    content: Content


def read_history(messages: Any) -> list[Message]:
    """Read the fields that we know of each message, or raise `Invalid`."""
    if not isinstance(messages, list):
        raise Invalid.at("messages", "Must be a list of messages.")
    if len(messages) > limits.HISTORY_MESSAGES:
        raise Invalid.at("messages", f"May hold at most {limits.HISTORY_MESSAGES:,} messages.")
    history = []
    for index, message in enumerate(messages):
        try:
            history.append(_read_message(message))
        except Invalid as error:
            raise error.under(f"messages.{index}") from None
    return history


def _read_message(message: Any) -> Message:
    match message:
        case {"role": "user"}:
            return UserMessage(_read_content(message.get("content")))
        case {"role": "system" | "developer"}:
            return SystemMessage(_read_text(message))
        case {"role": "assistant", "tool_calls": [_, *_] as calls}:
            asked = [_read_call(call) for call in calls]
            return AssistantMessage(_read_text(message) or None, asked)
        case {"role": "assistant"}:
            return AssistantMessage(_read_text(message))
        case {"role": "tool", "tool_call_id": str(call_id)}:
            return ToolMessage(call_id, _read_text(message))
        case {"role": "tool"}:
            raise Invalid.at("tool_call_id", "This field is required.", "required")
    raise Invalid.at("role", "Must be one of system, developer, user, assistant or tool.")


def _read_content(content: Any) -> Content:
    if isinstance(content, list):
        content = [_read_part(part) for part in content]
    return _WithContent.parse({"content": content}).content


def _read_text(message: dict[str, Any]) -> str:
    content = _read_content(message.get("content") or "")
    if any(part.type != "text" for part in parts_of(content)):
        raise Invalid.at("content", "Only a user's message may hold media.")
    return text_of(content)


def _read_call(call: Any) -> RequestedCall:
    match call:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": str(arguments)}}:
            return RequestedCall(id=call_id, name=name, arguments=arguments)
    raise Invalid.at("tool_calls", "Each call needs an id, and a function with name and arguments.")


def _read_part(part: Any) -> Any:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "image_url" | "video_url" as kind}:
            link = part.get(kind)
            uri = link.get("url") if isinstance(link, dict) else link
            return {"type": _MEDIA[kind], "file_uri": uri}
        case {"input_audio": {"data": str(data), "format": "mp3" | "wav" as form}}:
            return {"type": "audio", "file_uri": f"data:{_AUDIO[form]};base64,{data}"}
        case {"type": "file", "file": {"file_data": uri}}:
            return {"type": "url", "file_uri": uri}
    return part
