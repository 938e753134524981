"""Sends one call to a provider, trying again where that may help. Every attempt is logged."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Generic

from engine import clock
from engine.environment import Endpoint, RunEnvironment
from engine.errors import RunError
from engine.logs.steps import Attempt, ModelCall
from engine.model.bounds import ReplyBound
from engine.outbound import OutboundError
from engine.pacing import time_limit
from engine.pacing.agent_backoff import AgentBackoff
from engine.pacing.hints import quotas_in
from engine.pacing.pace import Ticket
from engine.pacing.pacer import GaveUp, Pacer, size_of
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
        self._headers: Mapping[str, str] = {}
        self._pacer: Pacer | None = None
        self._backoff = AgentBackoff() if endpoint.backs_off else None
        self._last_refusal = ""

    async def send(self, bound: ReplyBound | None = None) -> None:
        retries = 0
        while True:
            ticket = await self._wait_for_turn()
            sent_at = time.time()
            try:
                await self._attempt()
            except (ProviderError, OutboundError) as error:
                if not await self._defer(error, ticket, sent_at) and not self._adapt(error, bound):
                    retries += 1
                    await self._pause_or_raise(error, retries)
            else:
                return await self._report_reply(ticket) if ticket else None
            self.reader = self._new_reader()

    async def _wait_for_turn(self) -> Ticket | None:
        """Wait for the limits that users set, and for the provider's own if it has shown any."""
        waiting_since = clock.now()
        await self._environment.before_call(self._endpoint)
        self.waited += clock.now() - waiting_since
        if self._pacer is None and self._environment.is_rate_limited(self._endpoint):
            self._pacer = self._environment.pacer(self._endpoint, self._step.model or "")
        if self._pacer is None:
            return None
        try:
            with self._waiting():
                return await self._pacer.wait(size_of(self.body))
        except GaveUp as reason:
            self.billable = False
            message = f"{reason} {self._last_refusal}".rstrip()
            raise ProviderError(message, status=429, lasting=reason.is_stalled) from None

    async def _defer(self, error: RunError, ticket: Ticket | None, sent_at: float) -> bool:
        """Leave a refusal by a rate limit to the pacer, and return True if the call may wait."""
        if not isinstance(error, ProviderError) or not error.rate_limited:
            return False
        if self.reader.reply.has_text:
            return False
        if self._backoff and error.status == 429:
            with self._waiting():
                await self._backoff.wait(error, error.retry_after)
            return True
        self._pacer = self._pacer or self._environment.pacer(self._endpoint, self._step.model or "")
        if self._pacer is None:
            return False
        self._last_refusal = str(error)
        with self._waiting():
            await self._environment.after_failure(self._endpoint, 429)
            ticket = ticket or Ticket(sent_at, size_of(self.body))
            await self._pacer.refused(ticket, quotas_in(self._headers), error.retry_after)
        return True

    async def _report_reply(self, ticket: Ticket) -> None:
        assert self._pacer is not None
        tokens = self.reader.reply.tokens
        with self._waiting():
            used = (tokens.input, tokens.output) if tokens else None
            await self._pacer.answered(ticket, quotas_in(self._headers), used)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Count the time within this block neither as latency nor towards the run's time limit."""
        waiting_since = clock.now()
        try:
            with time_limit.waiting():
                yield
        finally:
            self.waited += clock.now() - waiting_since

    def _adapt(self, error: RunError, bound: ReplyBound | None) -> bool:
        """Change the body if the refusal shows how, and return True to send it again at once."""
        if not isinstance(error, ProviderError) or self.reader.reply.size or error.bad_tool_call:
            return False
        return self._route.adapt(self.body, error) or bool(bound and bound.give_way(error))

    async def _pause_or_raise(self, error: ProviderError | OutboundError, retries: int) -> None:
        waiting_since = clock.now()
        pause = pause_after(error, retries) if error.transient else 0
        status = error.status if isinstance(error, ProviderError) else None
        if isinstance(error, ProviderError) and error.lasting:
            status = 402 if status == 429 else status  # Out of credit is not a rate limit.
        await self._environment.after_failure(self._endpoint, status)
        # Text that a user may have seen cannot be taken back, and a test must show the same.
        spent = retries > self._endpoint.max_retries or self.reader.reply.has_text
        if spent or not error.transient:
            raise error
        await asyncio.sleep(pause - (clock.now() - waiting_since))
        self.waited += clock.now() - waiting_since

    async def _attempt(self) -> None:
        attempt = Attempt()
        self._step.attempts.append(attempt)
        self.billable, self.started_at, self._headers = True, clock.now(), {}
        try:
            await self._route.deliver(partial(self._post, attempt), self.body, self.reader)
            self.reader.end()
        except RunError as error:
            attempt.error = str(error)
            raise
        finally:
            attempt.duration_ms = clock.milliseconds_since(self.started_at)
            if attempt.status == 429:
                self.waited += attempt.duration_ms / 1000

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
                on_head=lambda status, _: setattr(attempt, "status", status),
            )
        except OutboundError as error:
            self.billable = error.sent and (attempt.status or 0) < 300
            # After its finish_reason a stream is whole, even if its usage never comes.
            if error.transient and self.reader.reply.finish_reason:
                return
            raise
        self._headers = response.headers
        if response.status >= 300:
            self.billable = False
            raise refusal(response, self._environment.confidential)
