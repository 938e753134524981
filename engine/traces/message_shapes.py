"""Reads messages and tool definitions in the shapes that instrumentations record.

These are GenAI's `parts`, and the vendors' own, which many pass on as they are: OpenAI's chat and
Responses, Anthropic's and Vercel's. They never clash, so one reader takes them all. What it cannot
read it skips, since a span may hold anything.
"""

from contextlib import suppress
from typing import Any, cast

from pydantic import ValidationError

from engine.grading.checks.running import REDACTED
from engine.logs.steps import RequestedCall
from engine.messages import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolDefinition,
    ToolMessage,
    UserMessage,
)
from engine.schema.content import FilePart, Part, TextPart, text_of
from engine.traces.json_values import as_text, parsed
from engine.traces.operation import HIDDEN, first_of, name_in

_TEXTS = ("text", "input_text", "output_text", "refusal")
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call", "function")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_MEDIA = ("uri", "blob", "file", "image", "image_url", "input_image", "input_audio", "input_file")
_MODALITIES = ("image", "audio", "video")
_ASSISTANTS = ("assistant", "model", "ai")
_CALL_IDS = ("call_id", "toolCallId", "tool_use_id", "id")


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Return the objects of a list. It, or each of them, may be written as JSON."""
    value = parsed(value)
    items = map(parsed, value) if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def read_messages(value: Any) -> list[Message]:
    messages: list[Message] = []
    for item in objects_in(value):
        for message in _messages_of(item):
            last = messages[-1] if messages else None
            # The Responses API has an item for each of the calls that were asked for together.
            if (
                type(last) is AssistantMessage
                and type(message) is AssistantMessage
                and not message.text
            ):
                cast(list[RequestedCall], last.tool_calls).extend(message.tool_calls)
            else:
                messages.append(message)
    return messages


def read_output(value: Any) -> tuple[AssistantMessage | None, str | None]:
    """Return a model's answer as one message, and its reasoning."""
    items = [item | {"role": item.get("role") or "assistant"} for item in objects_in(value)]
    said = [each for each in read_messages(items) if type(each) is AssistantMessage]
    parts = (part for item in items for part in _parts_of(item))
    thoughts = (_text_in(part) for part in parts if part.get("type") in ("reasoning", "thinking"))
    reasoning = "\n".join(filter(None, thoughts)) or None
    if not said:
        return None, reasoning
    text = "\n".join(each.text for each in said if each.text) or None
    return AssistantMessage(text, [call for each in said for call in each.tool_calls]), reasoning


def read_instructions(value: Any) -> list[Message]:
    """Read a system prompt, which is plain text or a list of parts."""
    text = "\n".join(filter(None, map(_text_in, objects_in(value)))) or value
    return [SystemMessage(text)] if isinstance(text, str) and text not in ("", "[]", HIDDEN) else []


def read_tools(value: Any) -> list[ToolDefinition]:
    tools = {}
    for item in objects_in(value):
        tool = item["function"] if isinstance(item.get("function"), dict) else item
        if name := name_in(tool, "name"):
            schema = parsed(first_of(tool, "parameters", "inputSchema", "input_schema"))
            about = tool.get("description")
            tools[name] = ToolDefinition(
                name,
                about if isinstance(about, str) else None,
                schema if isinstance(schema, dict) else None,
            )
    return list(tools.values())


def _messages_of(item: dict[str, Any]) -> list[Message]:
    role, parts = str(item.get("role")).lower(), _parts_of(item)
    # Several dialects give a tool's result as a part of a user's message.
    results: list[Message] = [_result(part) for part in parts if part.get("type") in _RESULTS]
    content = [found for part in parts if (found := _content_part(part))]
    text = text_of(content)
    if role in ("tool", "function"):
        if results or item.get("content") in (None, HIDDEN):
            return results
        answer = text or as_text(item["content"])
        return [ToolMessage(name_in(item, "tool_call_id", "id") or "", answer)]
    if role in ("system", "developer"):
        return [SystemMessage(text)] if text else []
    if role in ("user", "human"):
        return [*results, UserMessage(content)] if content else results
    asked = [part for part in parts if part.get("type") in _CALLS]
    asked += objects_in(item.get("tool_calls")) + objects_in(item.get("function_call"))
    calls = [call for each in asked if (call := _call(each))]
    is_hidden = any(HIDDEN in (part.get("text"), part.get("content")) for part in parts)
    if calls or (role in _ASSISTANTS and (text or not (results or is_hidden))):
        return [AssistantMessage(text or None, calls), *results]
    return results


def _parts_of(item: dict[str, Any]) -> list[dict[str, Any]]:
    if item.get("type") in (*_CALLS, *_RESULTS):
        return [item]
    given = item.get("parts") or item.get("content") or item.get("refusal") or []
    listed = given if isinstance(given, list) else [given]
    return [
        part if isinstance(part, dict) else {"type": "text", "text": as_text(part)}
        for part in listed
        if part is not None
    ]


def _text_in(part: dict[str, Any]) -> str:
    text = first_of(part, "text", "content", "refusal", "thinking")
    return "" if text is None else as_text(text)


def _content_part(part: dict[str, Any]) -> Part | None:
    kind = part.get("type", "text")
    if kind in _MEDIA or kind in _MODALITIES:
        return _media(part)
    text = _text_in(part) if kind in _TEXTS else ""
    return TextPart.model_construct(type="text", text=text) if text else None


def _media(part: dict[str, Any]) -> Part:
    for key in ("image_url", "input_audio", "source", "file"):
        if inner := part.get(key):
            part = (inner if isinstance(inner, dict) else {"url": inner}) | part
    mime_type = name_in(part, "mime_type", "mediaType", "media_type")
    described = f"{part.get('modality')} {part['type']} {mime_type}"
    kind = next((each for each in _MODALITIES if each in described), "url")
    source = first_of(part, "uri", "url", "content", "data", "image", "file_data")
    if isinstance(source, str) and ":" not in source[:12]:
        known = mime_type or ("format" in part and f"{kind}/{part['format']}")
        source = f"data:{known or 'application/octet-stream'};base64,{source}"
    if isinstance(source, str) and REDACTED not in source:
        with suppress(ValidationError):
            return FilePart.model_validate({"type": kind, "file_uri": source})
    missing = "file" if kind == "url" else kind
    return TextPart(type="text", text=f"[{missing} that the trace does not hold]")


def _call(asked: dict[str, Any]) -> RequestedCall | None:
    function = asked["function"] if isinstance(asked.get("function"), dict) else asked
    if not (name := name_in(function, "name", "toolName")):
        return None
    arguments = first_of(function, "arguments", "input", "args")
    written = "" if arguments is None else as_text(arguments)
    return RequestedCall(id=name_in(asked, *_CALL_IDS) or "", name=name, arguments=written)


def _result(part: dict[str, Any]) -> ToolMessage:
    answer = first_of(part, "response", "result", "output", "content")
    has_failed = part.get("is_error") is True
    # Vercel wraps a result in its type: `json`, `text`, `error-text` and so on.
    if isinstance(answer, dict) and part["type"] == "tool-result" and "value" in answer:
        answer, has_failed = answer["value"], str(answer.get("type")).startswith("error")
    text = as_text({"error": answer} if has_failed else answer)
    return ToolMessage(name_in(part, *_CALL_IDS) or "", text)
