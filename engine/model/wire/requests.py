"""What is sent. Only a spending limit adds a parameter to those that the user set."""

from collections.abc import Sequence
from typing import Any

from engine.schema.spec import ModelChoice

CHAT, EMBEDDINGS = "/chat/completions", "/embeddings"


def url_of(base_url: str, path: str) -> str:
    base, mark, query = base_url.partition("?")
    return base.rstrip("/").removesuffix(CHAT) + path + mark + query


def chat_request(
    choice: ModelChoice,
    messages: list[dict[str, Any]],
    *,
    tools: Sequence[dict[str, Any]],
    response_format: dict[str, Any] | None,
    stream: bool,
) -> dict[str, Any]:
    request = {**choice.parameters, "model": choice.model or "agent", "messages": messages}
    if tools:
        request["tools"] = list(tools)
    if response_format:
        request["response_format"] = response_format
    if stream:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    return request


def embeddings_request(choice: ModelChoice, texts: list[str]) -> dict[str, Any]:
    return {**choice.parameters, "model": choice.model, "input": texts}


def object_format(schema: dict[str, Any]) -> dict[str, Any]:
    # Strict mode is refused for a schema that allows other fields or leaves one optional.
    closed = schema.get("additionalProperties") is False
    strict = closed and set(schema.get("required", ())) == set(schema.get("properties", ()))
    shape = {"name": "answer", "schema": schema, "strict": strict}
    return {"type": "json_schema", "json_schema": shape}


def output_limit(request: dict[str, Any]) -> int | None:
    given = (request.get("max_tokens"), request.get("max_completion_tokens"))
    return max((int(n) for n in given if isinstance(n, int | float) and n > 0), default=None)
