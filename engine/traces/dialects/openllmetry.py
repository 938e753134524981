"""Reads Traceloop's OpenLLMetry: GenAI's attributes, with its own indexed ones and decorators."""

from typing import Any

from engine.messages import AssistantMessage
from engine.traces.dialects import genai
from engine.traces.flattened import by_index, has_gaps
from engine.traces.json_values import parsed
from engine.traces.message_shapes import read_messages, read_output, read_tools
from engine.traces.operation import Kind, Operation, first_of, name_in
from engine.traces.span import Attributes, Span

SESSION_KEYS = tuple(
    f"traceloop.association.properties.{name}"
    for name in ("session_id", "conversation_id", "thread_id", "chat_id")
)

_HINT = "Remove TRACELOOP_TRACE_CONTENT=false from the app's environment, or set it to true."
_OWN_KEYS = (
    *("traceloop.span.kind", "llm.request.type", "gen_ai.is_streaming", "llm.is_streaming"),
    *("gen_ai.prompt.0.role", "gen_ai.prompt.0.content", "gen_ai.completion.0.role"),
)
_KINDS: dict[str | None, Kind] = {
    "chat": "model",
    "completion": "model",
    "embedding": "embeddings",
    "tool": "tool",
    "agent": "agent",
    "workflow": "other",
    "task": "other",
}


def read(span: Span) -> Operation | None:
    given = span.attributes
    if not any(key in given for key in _OWN_KEYS):
        return None
    own_kind = _KINDS.get(name_in(given, "llm.request.type", "traceloop.span.kind"))
    found = genai.read_as(span, own_kind or genai.kind_of(given) or "other")
    found.hint = _HINT
    found.host = found.host or name_in(given, "gen_ai.openai.api_base")
    output = first_of(given, "traceloop.entity.output")
    if found.kind == "tool":
        found.tool = name_in(given, "gen_ai.tool.name", "traceloop.entity.name") or found.tool
        found.arguments = _arguments(found.arguments or first_of(given, "traceloop.entity.input"))
        found.result = output if found.result is None else found.result
    elif found.kind == "model":
        _read_indexed(found, given)
    elif isinstance(reply := parsed(output), str):
        found.output = found.output or AssistantMessage(reply)
    return found


def _read_indexed(found: Operation, given: Attributes) -> None:
    if not found.messages:
        prompt = by_index(given, "gen_ai.prompt")
        found.messages = read_messages([_message(each) for each in prompt.values()])
        found.is_cut |= has_gaps(prompt)
    if not found.output and (choice := by_index(given, "gen_ai.completion").get(0)):
        found.finish_reason = found.finish_reason or name_in(choice, "finish_reason")
        if choice.keys() - {"role", "finish_reason"}:
            found.output, found.reasoning = read_output(_message(choice))
    found.tools = found.tools or read_tools([*by_index(given, "llm.request.functions").values()])


def _message(flat: Attributes) -> Attributes:
    content = flat.get("content")
    return flat | {
        "content": content if flat.get("role") == "tool" else genai.parts_or_text(content),
        "tool_calls": [*by_index(flat, "tool_calls").values()],
    }


def _arguments(recorded: Any) -> Any:
    """Unwrap what the `@tool` decorator records, unless some arguments came without a name."""
    call = parsed(recorded)
    if isinstance(call, dict) and call.keys() == {"args", "kwargs"} and not call["args"]:
        return call["kwargs"]
    return recorded
