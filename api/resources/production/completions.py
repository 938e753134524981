"""Serves production calls in OpenAI's protocol, with an assistant's slug as the model."""

import time
from collections.abc import AsyncIterator
from typing import Any, Literal
from uuid import UUID

import orjson
from django.http import HttpResponse, HttpResponseBase

from api.deferred import DeferredResponse
from api.errors import as_openai_error, response_for
from api.events import OR_EVENTS, STILL_HERE, event, event_stream
from api.resource import Shape, json_response, operation
from api.resources.production.calls import ONCE, CallResource, failure_response, with_ids
from engine.logs.run_log import Pending
from runs.production.caller_calls import call_id
from runs.production.completions import Completion, turn_request
from runs.production.results import TurnResult
from runs.production.turns import LiveTurn

_DONE = b"data: [DONE]\n\n"


class CompletionChoice(Shape):
    index: int
    message: dict[str, Any]
    finish_reason: Literal["stop", "length", "tool_calls", "content_filter"]
    logprobs: None


class CompletionOut(Shape):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: dict[str, int] | None
    run: UUID
    conversation_id: UUID
    pending: Pending | None
    """A card or a form is answered at `conversations/{id}/answer`."""


class OpenAIError(Shape):
    error: dict[Literal["message", "type", "param", "code"], str | None]


_OTHER_ANSWERS = OR_EVENTS | dict.fromkeys(("4XX", 502, 503), OpenAIError)


class ChatCompletions(CallResource):
    def handle_exception(self, exc: Exception) -> Any:
        return as_openai_error(response_for(exc))

    @operation(
        "invoke",
        "write",
        takes=Completion,
        returns=CompletionOut,
        also=_OTHER_ANSWERS,
        headers=ONCE,
    )
    def post(self) -> DeferredResponse:
        """Call an assistant from any OpenAI client

        With `stream`, the answer is server-sent events. Errors have OpenAI's shape.
        """
        request = Completion.read(self.json())
        answer = _Answer(self, request, self.claim(turn_request(self.actor, request)))
        return DeferredResponse(answer.produce)


class _Answer:
    def __init__(self, view: CallResource, request: Completion, turn: LiveTurn) -> None:
        self._actor, self._request, self._turn = view.actor, request, turn
        self._created = int(time.time())

    async def produce(self) -> HttpResponseBase:
        try:
            response = await (self._streamed() if self._request.stream else self._whole())
        except Exception as error:
            return as_openai_error(response_for(error))
        return with_ids(response, self._turn)

    async def _whole(self) -> HttpResponseBase:
        result = await self._turn.result()
        if refusal := self._refusal(result):
            return refusal
        calls = self._tool_calls(result)
        message = {"role": "assistant", "content": None if calls else result.content or ""}
        choice = _choice(result, message=message | ({"tool_calls": calls} if calls else {}))
        extras = {"usage": _usage(result), "pending": result.pending}
        return json_response(self._body("chat.completion", [choice], **extras))

    async def _streamed(self) -> HttpResponseBase:
        """Stream the reply.

        The HTTP status is held back until the first text, so that an early failure is an HTTP
        error.
        """
        news = self._turn.events()
        first = await anext(news)
        refusal = self._refusal(first) if isinstance(first, TurnResult) else None
        return refusal or event_stream(self._chunks(first, news))

    async def _chunks(
        self, piece: str | TurnResult, news: AsyncIterator[str | TurnResult]
    ) -> AsyncIterator[bytes]:
        yield self._chunk(_choice(None, delta={"role": "assistant", "content": ""}))
        try:
            while isinstance(piece, str):
                yield self._chunk(_choice(None, delta={"content": piece})) if piece else STILL_HERE
                piece = await anext(news)
        except Exception as error:
            yield event(orjson.Fragment(as_openai_error(response_for(error)).content))
            return
        if refusal := self._refusal(piece):
            yield event(orjson.Fragment(refusal.content))
            return
        for call in self._tool_calls(piece):
            yield self._chunk(_choice(None, delta={"tool_calls": [{"index": 0, **call}]}))
        pending = piece.pending and piece.pending.model_dump(mode="json")
        yield self._chunk(_choice(piece, delta={}), pending=pending)
        if self._request.stream_options and self._request.stream_options.include_usage:
            yield self._chunk(usage=_usage(piece))
        yield _DONE

    def _refusal(self, result: TurnResult) -> HttpResponse | None:
        # OpenAI's clients expect a filter as a finish reason, and would retry a 502.
        failure = None if result.filtered else result.failure_for(self._actor)
        return as_openai_error(failure_response(failure)) if failure else None

    def _tool_calls(self, result: TurnResult) -> list[dict[str, Any]]:
        pending = result.pending
        if pending is None or pending.type != "tool":
            return []
        function = {"name": pending.tool, "arguments": orjson.dumps(pending.arguments).decode()}
        return [{"id": call_id(self._turn.exchange_id), "type": "function", "function": function}]

    def _chunk(self, *choices: dict[str, Any], **extras: Any) -> bytes:
        return event(self._body("chat.completion.chunk", list(choices), **extras))

    def _body(self, kind: str, choices: list[dict[str, Any]], **extras: Any) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self._turn.exchange_id.hex}",
            "object": kind,
            "created": self._created,
            "model": self._request.model,
            "choices": choices,
            "run": self._turn.run_id,
            "conversation_id": self._turn.conversation_id,
            **extras,
        }


def _choice(result: TurnResult | None, **said: Any) -> dict[str, Any]:
    reason = result and ("length" if result.truncated else "stop")
    if result and result.pending and result.pending.type == "tool":
        reason = "tool_calls"
    elif result and result.filtered:
        reason = "content_filter"
    return {"index": 0, **said, "finish_reason": reason, "logprobs": None}


def _usage(result: TurnResult) -> dict[str, int] | None:
    """Return the usage of this request alone, so that a caller can add up the requests
    of a turn.
    """
    now, earlier = result.usage, result.used_earlier
    if now.input_tokens is None or now.output_tokens is None:
        return None
    read = now.input_tokens - (earlier.input_tokens or 0)
    written = now.output_tokens - (earlier.output_tokens or 0)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
