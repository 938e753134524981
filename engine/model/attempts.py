"""Sends one call to a provider, trying again where that may help. Every attempt is logged."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import orjson

from engine import clock
from engine.environment import Endpoint, RunEnvironment
from engine.errors import RunError
from engine.logs.steps import Attempt, ModelCall
from engine.model.bounds import ReplyBound
from engine.model.failures import ProviderError, pause_after, refusal
from engine.model.wire import ChatReader, EmbeddingsReader, url_of
from engine.outbound import OutboundError

Reader = TypeVar("Reader", ChatReader, EmbeddingsReader)


class Exchange(Generic[Reader]):
    """After `send`, however it ended, the fields say what became of the last attempt."""

    def __init__(
        self,
        environment: RunEnvironment,
        endpoint: Endpoint,
        step: ModelCall,
        new_reader: Callable[[], Reader],
    ) -> None:
        self.reader: Reader = new_reader()
        self.billable = False  # The provider may have done the work.
        self.started_at = 0.0
        self.waited = 0.0
        self._environment = environment
        self._endpoint = endpoint
        self._step = step
        self._new_reader: Callable[[], Reader] = new_reader

    async def send(
        self, path: str, request: dict[str, Any], bound: ReplyBound | None = None
    ) -> None:
        retries = 0
        while True:
            waiting_since = clock.now()
            await self._environment.before_call(self._endpoint)
            self.waited += clock.now() - waiting_since
            try:
                return await self._attempt(path, request)
            except (ProviderError, OutboundError) as error:
                if _refuses_stream_options(error, request):
                    del request["stream_options"]
                    continue
                if not (bound and not self.reader.answer.size and bound.give_way(error)):
                    retries += 1
                    await self._pause_or_raise(error, retries)
            self.reader = self._new_reader()

    async def _pause_or_raise(self, error: ProviderError | OutboundError, retries: int) -> None:
        waiting_since = clock.now()
        pause = pause_after(error, retries) if error.transient else 0
        status = error.status if isinstance(error, ProviderError) else None
        if isinstance(error, ProviderError) and error.lasting:
            status = 402 if status == 429 else status  # Out of credit is not a rate limit.
        await self._environment.after_failure(self._endpoint, status, pause)
        # Text that a user may have seen cannot be taken back, and a test must show the same.
        spent = retries > self._endpoint.max_retries or self.reader.answer.has_spoken
        if spent or not error.transient:
            raise error
        await asyncio.sleep(pause - (clock.now() - waiting_since))
        self.waited += clock.now() - waiting_since

    async def _attempt(self, path: str, request: dict[str, Any]) -> None:
        attempt = Attempt()
        self._step.attempts.append(attempt)
        self.billable, self.started_at = True, clock.now()
        try:
            await self._request(path, request, attempt)
            self.reader.end()
        except RunError as error:
            attempt.error = str(error)
            raise
        finally:
            attempt.duration_ms = clock.milliseconds_since(self.started_at)

    async def _request(self, path: str, request: dict[str, Any], attempt: Attempt) -> None:
        try:
            response = await self._environment.outbound.request(
                "POST",
                url_of(self._endpoint.base_url, path),
                headers={"Content-Type": "application/json", **self._endpoint.headers},
                body=orjson.dumps(request),
                timeout=self._endpoint.timeout_seconds,
                on_data=self.reader.feed,
                on_status=lambda status: setattr(attempt, "status", status),
            )
        except OutboundError as error:
            self.billable = error.sent and (attempt.status or 0) < 300
            # After its finish_reason a stream is whole, even if its usage never comes.
            if error.transient and self.reader.answer.finish_reason:
                return
            raise
        if response.status >= 300:
            self.billable = False
            raise refusal(response, self._environment.confidential)


def _refuses_stream_options(error: RunError, request: dict[str, Any]) -> bool:
    refused = isinstance(error, ProviderError) and error.status in (400, 422)
    return refused and "stream_options" in request and "stream_options" in str(error)
