"""Limits the time of a run, not counting the time that it waits for a rate limit."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_current: ContextVar["TimeLimit | None"] = ContextVar("time_limit", default=None)


class TimeLimit:
    """Acts as `asyncio.timeout`, but stands still while any task within it is `waiting`."""

    def __init__(self, seconds: float) -> None:
        self._timeout = asyncio.timeout(seconds)
        self._waiting = 0
        self._left = 0.0
        self._has_ended = False

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._token = _current.set(self)

    async def __aexit__(self, *error: Any) -> None:
        self._has_ended = True
        _current.reset(self._token)
        await self._timeout.__aexit__(*error)

    def expired(self) -> bool:
        return self._timeout.expired()

    def count_waiting(self, change: int) -> None:
        self._waiting += change
        if self._has_ended or self.expired():
            return
        now, when = asyncio.get_running_loop().time(), self._timeout.when()
        if when is not None:
            self._left = when - now
        self._timeout.reschedule(None if self._waiting else now + self._left)


@contextmanager
def waiting() -> Iterator[None]:
    """Leave the time within this block out of the run's time limit."""
    limit = _current.get()
    if limit:
        limit.count_waiting(1)
    try:
        yield
    finally:
        if limit:
            limit.count_waiting(-1)
