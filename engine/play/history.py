"""The model's history: OpenAI's messages, with a user's media kept as our parts, by reference."""

from typing import Any

import orjson

from engine import limits
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.logs.run_log import Turn
from engine.logs.steps import ToolCall
from engine.schema.base import Strict
from engine.schema.content import Content, parts_of, text_of

Message = dict[str, Any]

_MEDIA = {"image_url": "image", "video_url": "video"}
_AUDIO = {"mp3": "audio/mpeg", "wav": "audio/wav"}


class _Said(Strict):
    content: Content


def user_message(content: Content) -> Message:
    if isinstance(content, str) or (len(content) == 1 and content[0].type == "text"):
        return {"role": "user", "content": text_of(content)}
    return {"role": "user", "content": [part.dump() for part in content]}


def content_of(message: Message) -> Content:
    content = message["content"]
    return content if isinstance(content, str) else _Said.parse({"content": content}).content


def read_arguments(text: str) -> dict[str, Any] | str:
    """The object that a model wrote as a call's arguments, or its text if that is not one."""
    try:
        arguments = read_json(text) if text.strip() else {}
    except ValueError:
        return text
    return arguments if isinstance(arguments, dict) else text


def tool_message(call: ToolCall) -> Message:
    answer = call.result if call.status == "ok" else {"error": call.error}
    text = answer if isinstance(answer, str) else orjson.dumps(answer).decode()
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def as_turns(history: list[Message]) -> list[Turn]:
    """A history in the form that checks read."""
    turns: list[Turn] = []
    asked: dict[str, Any] = {}
    for message in history:
        if message["role"] == "user":
            turns.append(Turn(content=parts_of(content_of(message))))
        elif message["role"] == "assistant" and message.get("tool_calls"):
            asked = {call["id"]: call["function"] for call in message["tool_calls"]}
        elif message["role"] == "assistant" and turns:
            turns[-1].reply = message["content"]
        elif turns and (function := asked.get(message.get("tool_call_id", ""))):
            call = ToolCall(id=message["tool_call_id"], tool=function["name"])
            call.arguments, call.result = read_arguments(function["arguments"]), message["content"]
            if _is_failure(message["content"]):
                call.status, call.result, call.error = "error", None, call.result
            turns[-1].steps.append(call)
    return turns


def _is_failure(content: str) -> bool:
    """Whether a tool's answer is an error's text and nothing else, as `tool_message` writes it."""
    answer = read_arguments(content)
    if not isinstance(answer, dict) or answer.keys() != {"error"}:
        return False
    return bool(answer["error"])


def read_history(messages: Any) -> list[Message]:
    """A caller's messages, with only the fields that we know, or `Invalid`."""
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


def read_content(content: Any) -> Content:
    """A message's content in OpenAI's form as ours, or `Invalid`."""
    if isinstance(content, list):
        content = [_read_part(part) for part in content]
    return _Said.parse({"content": content}).content


def _read_message(message: Any) -> Message:
    match message:
        case {"role": "user"}:
            return user_message(read_content(message.get("content")))
        case {"role": "system" | "developer"}:
            return {"role": "system", "content": _words(message)}
        case {"role": "assistant", "tool_calls": [_, *_] as calls}:
            asked = [_read_call(call) for call in calls]
            return {"role": "assistant", "content": _words(message) or None, "tool_calls": asked}
        case {"role": "assistant"}:
            return {"role": "assistant", "content": _words(message)}
        case {"role": "tool", "tool_call_id": str(call_id)}:
            return {"role": "tool", "tool_call_id": call_id, "content": _words(message)}
        case {"role": "tool"}:
            raise Invalid.at("tool_call_id", "This field is required.", "required")
    raise Invalid.at("role", "Must be one of system, developer, user, assistant or tool.")


def _words(message: Message) -> str:
    content = read_content(message.get("content") or "")
    if any(part.type != "text" for part in parts_of(content)):
        raise Invalid.at("content", "Only a user's message may hold media.")
    return text_of(content)


def _read_call(call: Any) -> dict[str, Any]:
    match call:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": str(arguments)}}:
            function = {"name": name, "arguments": arguments}
            return {"id": call_id, "type": "function", "function": function}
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
