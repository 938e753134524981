"""Reads Vercel's AI SDK, which writes either GenAI's attributes or its legacy `ai.` ones."""

from engine.messages import UserMessage
from engine.traces.dialects import genai
from engine.traces.message_shapes import (
    objects_in,
    read_instructions,
    read_messages,
    read_output,
    read_tools,
)
from engine.traces.operation import Kind, Operation, count_in, first_of, name_in
from engine.traces.span import Attributes, Span

SESSION_KEYS = tuple(
    f"{holder}.{name}"
    for holder in ("ai.settings.context", "ai.telemetry.metadata")
    for name in ("sessionId", "conversationId", "threadId", "chatId")
)

_HINT = "Remove recordInputs: false and recordOutputs: false from the call's telemetry options."
_GENAI_SCOPE = "gen_ai"
# These are the last words of a legacy span's `ai.operationId`.
_KINDS: dict[str, Kind] = {
    "doGenerate": "model",
    "doStream": "model",
    "doEmbed": "embeddings",
    "toolCall": "tool",
    "generateText": "agent",
    "streamText": "agent",
    "generateObject": "agent",
    "streamObject": "agent",
}


def read(span: Span) -> Operation | None:
    given = span.attributes
    if operation := name_in(given, "ai.operationId"):
        found = genai.read_as(span, _KINDS.get(operation.rpartition(".")[2], "other"))
        _read_legacy(found, given)
    elif span.scope == _GENAI_SCOPE and (kind := genai.kind_of(given)):
        found = genai.read_as(span, kind)
    else:
        return None
    found.hint = _HINT
    return found


def _read_legacy(found: Operation, given: Attributes) -> None:
    if found.kind == "tool":
        found.tool = name_in(given, "ai.toolCall.name") or found.tool
        found.call_id = name_in(given, "ai.toolCall.id")
        found.arguments = first_of(given, "ai.toolCall.args", "ai.toolCall.input")
        found.result = first_of(given, "ai.toolCall.result", "ai.toolCall.output")
        return
    found.provider = (name_in(given, "ai.model.provider") or "").partition(".")[0] or None
    found.model = name_in(given, "ai.response.model", "ai.model.id")
    found.finish_reason = name_in(given, "ai.response.finishReason")
    found.first_token_ms = count_in(given, "ai.response.msToFirstChunk")
    found.tools = read_tools(given.get("ai.prompt.tools"))
    _read_tokens(found, given)

    prompt = next(iter(objects_in(given.get("ai.prompt"))), {})
    said = first_of(prompt, "messages", "prompt")
    found.messages = read_instructions(prompt.get("system"))
    if isinstance(said, str):
        found.messages.append(UserMessage(said))
    else:
        found.messages += read_messages(said or given.get("ai.prompt.messages"))
    text = first_of(given, "ai.response.text", "ai.response.object")
    # The outer span repeats the calls of all its steps, which have been answered by then.
    calls = given.get("ai.response.toolCalls") if found.kind == "model" else None
    if text is not None or calls:
        found.output, _ = read_output({"content": text, "tool_calls": calls})
    reasoning = given.get("ai.response.reasoning")
    found.reasoning = reasoning if isinstance(reasoning, str) else None


def _read_tokens(found: Operation, given: Attributes) -> None:
    def usage(*names: str) -> int | None:
        return count_in(given, *(f"ai.usage.{name}" for name in names))

    if (tokens := usage("inputTokens", "promptTokens", "tokens")) is not None:
        found.input_tokens = tokens
        found.output_tokens = usage("outputTokens", "completionTokens")
    found.cached_tokens = usage("inputTokenDetails.cacheReadTokens", "cachedInputTokens")
    found.cache_written_tokens = usage("inputTokenDetails.cacheWriteTokens")
