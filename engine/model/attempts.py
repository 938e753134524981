"""Sends one call to a provider, trying again where that may help. Every attempt is logged."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Generic

from engine import clock
from engine.environment import Endpoint, RunEnvironment
from engine.errors import RunError
from engine.logs.steps import Attempt, ModelCall
from engine.model.bounds import ReplyBound
from engine.outbound import OutboundError
from engine.protocols.base import Body, R, Route
from engine.protocols.failures import ProviderError, pause_after, refusal


class Sender(Generic[R]):
    """Sends one body, in any protocol. Afterwards its fields describe the last attempt."""

    def __init__(
        self,
        environment: RunEnvironment,
        endpoint: Endpoint,
        step: ModelCall,
        route: Route[R],
        body: Body,
        new_reader: Callable[[], R],
    ) -> None:
        self.body = body
        self.reader = new_reader()
        self.billable = False  # The provider may have done the work.
        self.started_at = 0.0
        self.waited = 0.0
        self._environment = environment
        self._endpoint = endpoint
        self._step = step
        self._route = route
        self._new_reader = new_reader

    async def send(self, bound: ReplyBound | None = None) -> None:
        retries = 0
        while True:
            waiting_since = clock.now()
            await self._environment.before_call(self._endpoint)
            self.waited += clock.now() - waiting_since
            try:
                return await self._attempt()
            except (ProviderError, OutboundError) as error:
                if not self._adapt(error, bound):
                    retries += 1
                    await self._pause_or_raise(error, retries)
            self.reader = self._new_reader()

    def _adapt(self, error: RunError, bound: ReplyBound | None) -> bool:
        """Change the body if the refusal shows how, and return True to send it again at once."""
        if not isinstance(error, ProviderError) or self.reader.reply.size:
            return False
        return self._route.adapt(self.body, error) or bool(bound and bound.give_way(error))

    async def _pause_or_raise(self, error: ProviderError | OutboundError, retries: int) -> None:
        waiting_since = clock.now()
        pause = pause_after(error, retries) if error.transient else 0
        status = error.status if isinstance(error, ProviderError) else None
        if isinstance(error, ProviderError) and error.lasting:
            status = 402 if status == 429 else status  # Out of credit is not a rate limit.
        await self._environment.after_failure(self._endpoint, status, pause)
        # Text that a user may have seen cannot be taken back, and a test must show the same.
        spent = retries > self._endpoint.max_retries or self.reader.reply.has_text
        if spent or not error.transient:
            raise error
        await asyncio.sleep(pause - (clock.now() - waiting_since))
        self.waited += clock.now() - waiting_since

    async def _attempt(self) -> None:
        attempt = Attempt()
        self._step.attempts.append(attempt)
        self.billable, self.started_at = True, clock.now()
        try:
            await self._route.deliver(partial(self._post, attempt), self.body, self.reader)
            self.reader.end()
        except RunError as error:
            attempt.error = str(error)
            raise
        finally:
            attempt.duration_ms = clock.milliseconds_since(self.started_at)

    async def _post(self, attempt: Attempt, data: bytes, on_data: Callable[[bytes], bool]) -> None:
        """Send the encoded body. Every protocol's requests and refusals pass through here."""
        headers = {"Content-Type": "application/json", **self._route.headers(self.body)}
        try:
            response = await self._environment.outbound.request(
                "POST",
                self._route.url(self._endpoint.base_url),
                headers={**headers, **self._endpoint.headers},
                body=data,
                timeout=self._endpoint.timeout_seconds,
                on_data=on_data,
                on_status=lambda status: setattr(attempt, "status", status),
            )
        except OutboundError as error:
            self.billable = error.sent and (attempt.status or 0) < 300
            # After its finish_reason a stream is whole, even if its usage never comes.
            if error.transient and self.reader.reply.finish_reason:
                return
            raise
        if response.status >= 300:
            self.billable = False
            raise refusal(response, self._environment.confidential)
