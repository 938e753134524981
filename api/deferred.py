"""Responses that wait on the event loop, holding no thread and no database connection."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

from django.http import HttpResponse, HttpResponseBase

from api.errors import response_for
from workspaces.db.threads import in_thread

_QUICKEST_POLL_SECONDS = 0.02
_SLOWEST_POLL_SECONDS = 0.25


class DeferredResponse(HttpResponse):
    """Stands in for a response while the middleware runs.

    The ASGI application then awaits the real one.
    """

    def __init__(self, produce: Callable[[], Awaitable[HttpResponseBase]]) -> None:
        super().__init__()
        self._produce = produce

    async def resolve(self) -> HttpResponseBase:
        try:
            response = await self._produce()
        except Exception as error:
            response = response_for(error)
        for name, value in self.headers.items():
            if name != "Content-Length":
                response.headers.setdefault(name, value)
        response.cookies.update(self.cookies)
        response._resource_closers += self._resource_closers  # type: ignore[attr-defined]
        return response


async def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Poll `condition`, less often as time goes on. Return False if the time runs out."""
    start = monotonic()
    while not await in_thread(condition):
        waited = monotonic() - start
        if waited >= seconds:
            return False
        pause = min(_SLOWEST_POLL_SECONDS, max(_QUICKEST_POLL_SECONDS, waited / 50))
        await asyncio.sleep(min(pause, seconds - waited))
    return True


def respond_when(
    condition: Callable[[], bool], respond: Callable[[], HttpResponseBase], seconds: float
) -> DeferredResponse:
    async def produce() -> HttpResponseBase:
        await wait_until(condition, seconds)
        return await in_thread(respond)

    return DeferredResponse(produce)
