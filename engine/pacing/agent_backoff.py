"""Makes a test wait when an agent at a URL answers 429."""

import asyncio
import random

from engine import clock, limits
from engine.errors import RunError
from engine.pacing import time_limit

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30


class AgentBackoff:
    """Spaces the attempts at one request. An agent has no provider, so it has no shared pace."""

    def __init__(self) -> None:
        self.waited = 0.0
        self._pause = _FIRST_PAUSE_SECONDS

    async def wait(self, refusal: RunError, retry_after: float | None) -> None:
        """Wait before the next attempt, or raise `RunError` if that would take too long."""
        # The random part keeps runs that were refused together from coming back together.
        seconds = (retry_after or 0) + self._pause * random.uniform(0.5, 1)
        if self.waited + seconds > limits.RATE_LIMIT_SECONDS:
            minutes = f"{limits.RATE_LIMIT_SECONDS / 60:g} minutes"
            raise RunError(f"The agent's rate limit leaves no room within {minutes}. {refusal}")
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        waiting_since = clock.now()
        with time_limit.waiting():
            await asyncio.sleep(seconds)
        self.waited += clock.now() - waiting_since
