"""Reads Arize's OpenInference, which gives each field of each message an attribute of its own."""

from typing import Any

from engine.messages import AssistantMessage, UserMessage
from engine.traces.flattened import by_index, has_gaps
from engine.traces.json_values import parsed
from engine.traces.message_shapes import (
    objects_in,
    read_instructions,
    read_messages,
    read_output,
    read_tools,
)
from engine.traces.operation import Kind, Operation, count_in, first_of, name_in
from engine.traces.span import Attributes, Span

# Apps set the first of these by hand too, whichever instrumentation they use.
SESSION_KEYS = ("session.id", "langfuse.session.id")

_HINT = (
    "Remove OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other "
    "OPENINFERENCE_HIDE_ variables from the app's environment, and the hide_ options from its "
    "TraceConfig."
)
_KINDS: dict[str, Kind] = {
    "LLM": "model",
    "EMBEDDING": "embeddings",
    "TOOL": "tool",
    "AGENT": "agent",
    "GUARDRAIL": "guard",
    "EVALUATOR": "guard",
}


def read(span: Span) -> Operation | None:
    given = span.attributes
    if (kind := name_in(given, "openinference.span.kind")) is None:
        return None
    found = Operation(span, _KINDS.get(kind.upper(), "other"), _HINT)
    asked, answered = first_of(given, "input.value"), first_of(given, "output.value")
    if found.kind == "tool":
        found.tool = name_in(given, "tool.name") or span.name
        found.call_id = name_in(given, "tool.id", "tool_call.id")
        found.arguments, found.result = asked, answered
    elif found.kind in ("model", "embeddings"):
        _read_call(found, given)
        _fill_from_bodies(found, asked, answered)
    else:
        found.messages = [UserMessage(asked)] if _is_plain(asked) else []
        found.output = AssistantMessage(answered) if _is_plain(answered) else None
    return found


def _read_call(found: Operation, given: Attributes) -> None:
    found.provider = name_in(given, "llm.provider", "llm.system")
    found.host = name_in(given, "server.address")
    found.model = name_in(given, "llm.model_name", "embedding.model_name")
    found.finish_reason = name_in(given, "llm.finish_reason")
    found.input_tokens = count_in(given, "llm.token_count.prompt")
    found.output_tokens = count_in(given, "llm.token_count.completion")
    found.cached_tokens = count_in(given, "llm.token_count.prompt_details.cache_read")
    found.cache_written_tokens = count_in(given, "llm.token_count.prompt_details.cache_write")
    tools = by_index(given, "llm.tools").values()
    found.tools = read_tools([tool.get("tool.json_schema") for tool in tools])

    prompt = by_index(given, "llm.input_messages")
    found.messages = read_messages([_message(each) for each in prompt.values()])
    found.is_cut = has_gaps(prompt) or bool(prompt and found.span.dropped_attributes)
    answers = [_message(each) for each in by_index(given, "llm.output_messages").values()]
    parameters = next(iter(objects_in(given.get("llm.invocation_parameters"))), {})
    has_choices = (count_in(parameters, "n") or 1) > 1
    found.output, found.reasoning = read_output(answers[:1] if has_choices else answers)
    found.model = found.model or name_in(parameters, "model")


def _fill_from_bodies(found: Operation, asked: Any, answered: Any) -> None:
    """Read what the flattened attributes lack from the request's and the answer's own JSON."""
    if found.is_cut or not found.messages:
        request = next(iter(objects_in(asked)), {})
        said = first_of(request, "messages", "input", "prompt")
        whole = [UserMessage(said)] if _is_plain(said) else read_messages(said)
        if whole:
            prompt = read_instructions(first_of(request, "instructions", "system"))
            found.messages, found.is_cut = [*prompt, *whole], False
        found.tools = found.tools or read_tools(request.get("tools"))
    if not found.output:
        answer = next(iter(objects_in(answered)), {})
        choice = next(iter(objects_in(answer.get("choices"))), {})
        completed = {"content": choice["text"]} if "text" in choice else answer.get("output")
        found.output, found.reasoning = read_output(choice.get("message") or completed)


def _message(flat: Attributes) -> Attributes:
    parts = [_shortened(each) for each in by_index(flat, "message.contents").values()]
    calls = [_shortened(each) for each in by_index(flat, "message.tool_calls").values()]
    return {
        "role": flat.get("message.role"),
        "content": parts or flat.get("message.content"),
        "tool_calls": calls,
        "tool_call_id": flat.get("message.tool_call_id"),
    }


def _shortened(flat: Attributes) -> Attributes:
    """Keep the last word of each key, so that `message_content.image.image.url` is `url`."""
    return {key.rpartition(".")[2]: value for key, value in flat.items()}


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and parsed(value) is value
