"""Makes one call wait for its model's pace, and ends the wait when it has become hopeless."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

from engine import limits
from engine.errors import RunError
from engine.pacing.hints import Quota
from engine.pacing.pace import Pace, Ticket

T = TypeVar("T")

# The first call in line looks again after this time, since a reply may have shortened its wait.
_LOOK_AGAIN_SECONDS = 2
# A call that is refused this often while others are answered is itself what the provider refuses.
_MOST_REFUSALS = 30
_TOKENS_OF_A_FILE = 1_000


class SharedPace(Protocol):
    """Gives access to a `Pace` that all processes share."""

    def line(self, production: bool) -> AbstractAsyncContextManager[Any]:
        """Return the lock on which this event loop's calls take turns, so that only one polls."""

    async def change(self, edit: Callable[[Pace], T]) -> T:
        """Apply `edit` while no other process does, and return its result."""

    async def note_wait(self, seconds: float, waited: float | None = None) -> None:
        """Tell users and workers of a refusal's pause, or of a call that has `waited` in line."""


class GaveUp(RunError):
    """A call waited for a rate limit as long as it may."""

    def __init__(self, message: str, *, is_stalled: bool = False) -> None:
        super().__init__(message)
        self.is_stalled = is_stalled  # The provider answered no other call either.


class Pacer:
    """Paces the attempts at one call. A production call goes first, and waits less long."""

    def __init__(
        self, shared: SharedPace, *, production: bool = False, now: Callable[[], float] = time.time
    ) -> None:
        self._shared, self._production, self._now = shared, production, now
        self._began = now()
        self._refusals = 0

    async def wait(self, size: int) -> Ticket:
        """Wait until the next attempt may go, or raise `GaveUp`."""
        if not self._production:
            return await self._wait_in_line(size)
        if not self._refusals:
            # The spacing is only our estimate, so it holds back no user who was not refused.
            admitted, _ = await self._ask(size, spaced=False)
            if isinstance(admitted, Ticket):
                return admitted
        try:
            async with asyncio.timeout(self._production_seconds_left()):
                return await self._wait_in_line(size)
        except TimeoutError:
            raise _too_long_for_production() from None

    async def answered(
        self, ticket: Ticket, quotas: Mapping[str, Quota], used: tuple[int, int] | None
    ) -> None:
        await self._shared.change(lambda pace: pace.answered(self._now(), ticket, quotas, used))

    async def refused(
        self, ticket: Ticket, quotas: Mapping[str, Quota], wait: float | None
    ) -> None:
        self._refusals += 1
        now = self._now()

        def learn(pace: Pace) -> float:
            pace.refused(now, ticket, quotas, wait)
            return pace.paused_until - now

        await self._shared.note_wait(await self._shared.change(learn))

    async def _wait_in_line(self, size: int) -> Ticket:
        joined = self._now()
        async with self._shared.line(self._production):
            while True:
                admitted, answered_at = await self._ask(size, spaced=True)
                if isinstance(admitted, Ticket):
                    return admitted
                self._give_up_if_hopeless(admitted, answered_at)
                due, nap = self._now() + admitted, min(admitted, _LOOK_AGAIN_SECONDS)
                await self._shared.note_wait(nap, self._now() - joined)
                await asyncio.sleep(max(0.001, min(due - self._now(), nap)))

    async def _ask(self, size: int, *, spaced: bool) -> tuple[Ticket | float, float]:
        return await self._shared.change(
            lambda pace: (
                pace.admit(self._now(), size, production=self._production, spaced=spaced),
                pace.answered_at,
            )
        )

    def _production_seconds_left(self) -> float:
        return self._began + limits.PRODUCTION_RATE_LIMIT_SECONDS - self._now()

    def _give_up_if_hopeless(self, wait: float, answered_at: float) -> None:
        if self._production and wait > self._production_seconds_left():
            raise _too_long_for_production()
        long_ago = self._now() - limits.RATE_LIMIT_SECONDS
        minutes = f"{limits.RATE_LIMIT_SECONDS / 60:g} minutes"
        if max(self._began, answered_at) < long_ago:
            raise GaveUp(f"Its rate limit let no call through for {minutes}.", is_stalled=True)
        if self._began < long_ago and self._refusals >= _MOST_REFUSALS:
            raise GaveUp(
                f"Its rate limit refused this call for {minutes} while it let others through. "
                "The request may be larger than the limit."
            )


def _too_long_for_production() -> GaveUp:
    return GaveUp(
        f"Its rate limit leaves no room within the {limits.PRODUCTION_RATE_LIMIT_SECONDS:g} "
        "seconds that a production call may wait."
    )


def size_of(body: Any) -> int:
    """Estimate a request's tokens. A file counts the same whatever its bytes."""
    characters, unread = 0, [body]
    while unread:
        value = unread.pop()
        if isinstance(value, dict):
            is_file = value.get("type") == "base64" or {"data", "format"} <= value.keys()
            unread.extend(["data:"] if is_file else value.values())
        elif isinstance(value, list):
            unread.extend(value)
        elif isinstance(value, str):
            characters += 4 * _TOKENS_OF_A_FILE if value.startswith("data:") else len(value)
    return characters // 4 + 1
