"""The routes of production calls.

Each takes a message or an answer, and returns a reply, a pause or a failure.
"""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any, Literal, cast
from uuid import UUID

import orjson
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse, HttpResponseBase
from django.utils.crypto import salted_hmac

from api.deferred import DeferredResponse
from api.errors import Errors, error_response, response_for
from api.events import EVENTS, OR_EVENTS, STILL_HERE, event, event_stream
from api.resource import Resource, Shape, json_response, operation
from engine.logs.run_log import Pending, Usage
from runs.production.requests import MessageBody, PauseAnswer, ResumeTurn, SendMessage, TurnRequest
from runs.production.results import Failure, TurnResult
from runs.production.retries import RequestIdentity
from runs.production.turns import LiveTurn

ONCE = ["Idempotency-Key"]
_OR_FAILURE = {502: Errors, 503: Errors}

_MONEY = ("wallet_empty", "budget_below_step", "budget_ran_out", "no_price")
_STATUSES = dict.fromkeys(_MONEY, 402) | {"cut_off": 503}


class ReplyOut(Shape):
    content: str | None
    """Null while the turn is paused."""
    final_action: Literal["answered", "blocked"] | None
    run: UUID
    conversation_id: UUID
    usage: Usage
    pending: Pending | None


class StreamedAnswer(PauseAnswer):
    stream: bool = False
    """Answer with server-sent events, as `stream` does."""


def failure_response(failure: Failure) -> HttpResponse:
    response = error_response(_STATUSES.get(failure.code, 502), failure.code, failure.reason)
    # OpenAI's clients repeat a 5xx by themselves, and the turn's tools may have acted.
    response["X-Should-Retry"] = "false"
    return response


class CallResource(Resource):
    def claim(self, request: TurnRequest) -> LiveTurn:
        if not self.request.headers.get("Idempotency-Key"):
            return LiveTurn(self.actor, request, self._identity()).claim()
        with self.once() as id:
            return LiveTurn(self.actor, request, RequestIdentity(idempotency_id=id)).claim()

    def _identity(self) -> RequestIdentity:
        """Identify a request across retries.

        OpenAI's clients number their attempts and send the same bytes each time.
        """
        request, retries = self.request, self.request.headers.get("X-Stainless-Retry-Count")
        if retries is None:
            return RequestIdentity()
        sender = f"{self.actor.key and self.actor.key.id} {request.path}"
        # The hash is keyed, so that nobody can guess a redacted number from the stored value.
        fingerprint = salted_hmac(sender, request.body, algorithm="sha256").hexdigest()
        return RequestIdentity(
            fingerprint=fingerprint,
            is_retry=retries.strip() not in ("", "0"),
            received_at=cast(ASGIRequest, request._request).scope["received_at"],
        )

    def respond(self, turn: LiveTurn, *, stream: bool = False) -> DeferredResponse:
        return DeferredResponse(partial(self._response, turn, stream))

    async def _response(self, turn: LiveTurn, stream: bool) -> HttpResponseBase:
        await turn.start(stream=stream)
        if stream:
            return with_ids(event_stream(self._events(turn)), turn)
        result = await turn.result()
        failure = result.failure_for(self.actor)
        reply = failure_response(failure) if failure else json_response(_shown(result))
        return with_ids(reply, turn)

    async def _events(self, turn: LiveTurn) -> AsyncIterator[bytes]:
        yield event({"run": turn.run_id, "conversation_id": turn.conversation_id}, "start")
        try:
            async for news in turn.events():
                if isinstance(news, str):
                    yield event({"content": news}, "delta") if news else STILL_HERE
                elif failure := news.failure_for(self.actor):
                    yield event(orjson.Fragment(failure_response(failure).content), "error")
                else:
                    yield event(_shown(news), "done")
        except Exception as error:
            yield event(orjson.Fragment(response_for(error).content), "error")


def with_ids(response: HttpResponseBase, turn: LiveTurn) -> HttpResponseBase:
    response["X-Run-Id"] = str(turn.run_id)
    response["X-Conversation-Id"] = str(turn.conversation_id)
    return response


def _shown(result: TurnResult) -> dict[str, Any]:
    return result.model_dump(mode="json", include=set(ReplyOut.model_fields))


class RunAssistant(CallResource):
    @operation(
        "invoke", "write", body=MessageBody, returns=ReplyOut, also=_OR_FAILURE, headers=ONCE
    )
    def post(self, slug: str, body: MessageBody) -> Any:
        """Send a message, and get the reply

        The published version answers, and its tools are real. Only the draft is called with
        `write`; a published version takes `invoke`.
        """
        return self.respond(self.claim(SendMessage(slug, body)))


class Converse(CallResource):
    @operation(
        "invoke", "write", body=MessageBody, returns=ReplyOut, also=_OR_FAILURE, headers=ONCE
    )
    def post(self, slug: str, body: MessageBody) -> Any:
        """Start a conversation, or go on with one

        The same as `run`: send the answer's `conversation_id` with the next message.
        """
        return self.respond(self.claim(SendMessage(slug, body)))


class StreamAssistant(CallResource):
    @operation("invoke", "write", body=MessageBody, returns=EVENTS, headers=ONCE)
    def post(self, slug: str, body: MessageBody) -> Any:
        """Send a message, and get the reply as it is written

        The events are `start`, any number of `delta`, and then `done` or `error`.
        """
        return self.respond(self.claim(SendMessage(slug, body)), stream=True)


class AnswerPause(CallResource):
    @operation(
        "invoke",
        "write",
        body=StreamedAnswer,
        returns=ReplyOut,
        also={**_OR_FAILURE, **OR_EVENTS},
        headers=ONCE,
    )
    def post(self, id: UUID, body: StreamedAnswer) -> Any:
        """Answer a card, a form or a tool, and resume the turn

        An operator's card needs `write`.
        """
        return self.respond(self.claim(ResumeTurn(id, body)), stream=body.stream)
