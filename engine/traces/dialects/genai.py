"""Reads OpenTelemetry's own GenAI conventions: today's, and the older ones that used events."""

from typing import Any

from engine.messages import AssistantMessage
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

SESSION_KEYS = ("gen_ai.conversation.id",)

_KINDS: dict[str | None, Kind] = {
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "embeddings": "embeddings",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
}
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
_LATEST = "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
_HINT = f'Set {_CAPTURE} in the app\'s environment. The value "true" puts no content in spans.'
_WITH_OPT_IN = f"Set {_CAPTURE} and {_LATEST} in the app's environment."
_HINTS_BY_SCOPE = {
    "pydantic-ai": "Give PydanticAI InstrumentationSettings(include_content=True).",
    "agent_framework": "Set ENABLE_SENSITIVE_DATA=true in the app's environment.",
    "gcp.vertex.agent": _WITH_OPT_IN,
    "opentelemetry.instrumentation.openai_v2": _WITH_OPT_IN,
}
_ROLES_BY_EVENT = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}
_DETAILS = (
    *("gen_ai.client.inference.operation.details", "gen_ai.content.prompt"),
    "gen_ai.content.completion",
)
# Google's ADK adds a span of this name that sums up parallel calls. No tool ran in it.
_MERGED = "(merged tools)"


def read(span: Span) -> Operation | None:
    kind = kind_of(span.attributes)
    return None if kind is None else read_as(span, kind)


def kind_of(given: Attributes) -> Kind | None:
    if (operation := name_in(given, "gen_ai.operation.name")) is not None:
        return None if given.get("gen_ai.tool.name") == _MERGED else _KINDS.get(operation)
    if "gen_ai.tool.name" in given:
        return "tool"
    return "model" if "gen_ai.request.model" in given else None


def read_as(span: Span, kind: Kind) -> Operation:
    given = span.attributes
    found = Operation(span, kind, _HINTS_BY_SCOPE.get(span.scope, _HINT))
    if kind == "tool":
        found.tool = name_in(given, "gen_ai.tool.name") or span.name.removeprefix("execute_tool ")
        found.call_id = name_in(given, "gen_ai.tool.call.id")
        found.arguments = first_of(given, "gen_ai.tool.call.arguments", "tool_arguments")
        found.result = first_of(given, "gen_ai.tool.call.result", "tool_response")
        return found
    details = (event.attributes for event in span.events if event.name in _DETAILS)
    given = {key: value for each in details for key, value in each.items()} | given
    found.provider = name_in(given, "gen_ai.provider.name", "gen_ai.system")
    found.host = name_in(given, "server.address")
    found.model = name_in(given, "gen_ai.response.model", "gen_ai.request.model")
    found.tools = read_tools(given.get("gen_ai.tool.definitions"))
    found.first_token_ms = count_in(
        given,
        *("gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk"),
        times=1000,
    )
    reasons = parsed(given.get("gen_ai.response.finish_reasons"))
    reason = reasons[0] if isinstance(reasons, list) and reasons else reasons
    found.finish_reason = reason if isinstance(reason, str) else None
    _read_tokens(found, given)
    _read_content(found, given)
    return found


def _read_tokens(found: Operation, given: Attributes) -> None:
    def usage(*names: str) -> int | None:
        return count_in(given, *(f"gen_ai.usage.{name}" for name in names))

    found.input_tokens = usage("input_tokens", "prompt_tokens")
    found.output_tokens = usage("output_tokens", "completion_tokens")
    found.cached_tokens = usage("cache_read.input_tokens", "cache_read_input_tokens")
    found.cache_written_tokens = usage(
        "cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"
    )


def _read_content(found: Operation, given: Attributes) -> None:
    asked, answered = _in_events(found.span)
    prompt = first_of(given, "gen_ai.input.messages", "gen_ai.prompt")
    answer = first_of(given, "gen_ai.output.messages", "gen_ai.completion")
    found.messages = read_messages(prompt or asked)
    if not found.system_prompt:
        found.messages[:0] = read_instructions(given.get("gen_ai.system_instructions"))
    # JSON that a limit on an attribute's length has cut off cannot be read.
    found.is_cut = isinstance(prompt, str) and prompt.startswith("[{") and not prompt.endswith("]")
    answers = objects_in(answer) or answered[:1]
    if found.kind == "agent":
        _read_agents_work(found, answers, given.get("final_result"))
        return
    has_choices = (count_in(given, "gen_ai.request.choice.count") or 1) > 1
    found.output, found.reasoning = read_output(answers[:1] if has_choices else answers)
    if answers:
        found.finish_reason = found.finish_reason or name_in(answers[-1], "finish_reason")


def _read_agents_work(found: Operation, answers: list[dict[str, Any]], result: Any) -> None:
    """Read an agent's output, which has its tool calls and their results before its reply."""
    worked = read_messages(answers)
    texts = [each.text for each in worked if type(each) is AssistantMessage and each.text]
    found.messages += worked
    if reply := result if isinstance(result, str) else texts and texts[-1]:
        found.output = AssistantMessage(reply)


def _in_events(span: Span) -> tuple[list[Attributes], list[Attributes]]:
    """Return the messages and the choices of the older conventions, which had an event for each."""
    events = [(event.name, event.attributes) for event in span.events]
    # Older PydanticAI lists them in an attribute.
    events += [(str(e.get("event.name")), e) for e in objects_in(span.attributes.get("events"))]
    asked, answered = [], []
    for name, given in events:
        if name != "gen_ai.choice" and name not in _ROLES_BY_EVENT:
            continue
        body = next(iter(objects_in(given.get("gen_ai.event.content"))), given)
        if name == "gen_ai.choice":
            message = parsed(body.get("message"))
            if not isinstance(message, dict):
                message = {"content": parts_or_text(body.get("message"))} if message else {}
            if message.keys() - {"role"}:
                answered.append({"finish_reason": body.get("finish_reason")} | message)
        else:
            content = parts_or_text(body.get("content"))
            asked.append(body | {"role": _ROLES_BY_EVENT[name], "content": content})
    return asked, answered


def parts_or_text(value: Any) -> Any:
    """Return the parts that a text holds as JSON. Any other text is what was said."""
    parts = objects_in(value) if isinstance(value, str) and value.startswith("[") else []
    return parts if parts and all("text" in part or "type" in part for part in parts) else value
