"""Plays a provider's limit on tokens, and a suite behind it on a virtual clock."""

import asyncio
import math
import random
import selectors
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

from engine.pacing.hints import quotas_in, retry_after, time_to_reset
from engine.pacing.pace import Pace, Ticket
from engine.pacing.pacer import Pacer
from tests.support.mock import Raw

KINDS = ("bucket", "fixed window", "sliding window")
HINTS = ("headers", "retry-after", "reset", "none")
TOKENS = 1586


class TokenLimit:
    """Allows `limit` tokens in each `minute`, counted in one of the three usual ways."""

    def __init__(self, kind, hints, limit, minute=60.0):
        self.kind, self.hints, self.limit, self.minute = kind, hints, limit, minute
        self.requests = 0
        self._taken = []
        self._level, self._level_at = limit, None

    def ask(self, now, tokens=TOKENS):
        """Return whether the request is accepted, and the headers of the answer."""
        self.requests += 1
        remaining, wait, _ = self._standing(now, tokens)
        if accepted := tokens <= remaining:
            self._taken.append((now, tokens))
            self._level -= tokens
        remaining, _, reset = self._standing(now, tokens)
        headers = {}
        if self.hints == "headers":
            headers["x-ratelimit-limit-tokens"] = str(self.limit)
            headers["x-ratelimit-remaining-tokens"] = str(int(remaining))
        if self.hints in ("headers", "reset"):
            headers["x-ratelimit-reset-tokens"] = f"{reset:.3f}s"
        if self.hints in ("headers", "retry-after") and not accepted:
            second = self.minute / 60
            headers["Retry-After"] = f"{math.ceil(wait / second) * second:g}"
        return accepted, headers

    def _standing(self, now, tokens):
        """Return the tokens that remain, and the seconds until `tokens` and until all are free."""
        if self._level_at is None:
            self._level_at = now
        if self.kind == "bucket":
            rate = self.limit / self.minute
            self._level = min(self.limit, self._level + (now - self._level_at) * rate)
            self._level_at = now
            return self._level, (tokens - self._level) / rate, (self.limit - self._level) / rate
        is_fixed = self.kind == "fixed window"
        start = now - ((now - self._level_at) % self.minute if is_fixed else self.minute)
        self._taken = [each for each in self._taken if each[0] >= start - 1e-6]
        remaining = self.limit - sum(taken for _, taken in self._taken)
        if is_fixed or not self._taken:
            return remaining, start + self.minute - now, start + self.minute - now
        free, wait = remaining, 0
        for at, taken in self._taken:
            if free < tokens:
                free, wait = free + taken, at - start
        return remaining, wait, self._taken[-1][0] - start


class MemoryPace:
    """Stands for one process's access to a pace, which others may share."""

    def __init__(self, pace=None):
        self.pace = pace or Pace()
        self._lines = defaultdict(asyncio.Lock)

    def line(self, production):
        return self._lines[production]

    async def change(self, edit):
        return edit(self.pace)

    async def note_wait(self, seconds, waited=None):
        pass


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to its next timer in place of sleeping."""

    def __init__(self):
        self._time = 1000.0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "Every task waits for ever."
                loop._time += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self._time


def on_a_virtual_clock(work):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(work)


def now():
    return asyncio.get_running_loop().time()


async def call(limit, shared, *, tokens=TOKENS, latency=1.0, production=False):
    """Make one call as the engine does, which paces nothing before the first refusal."""
    pacer, size = Pacer(shared, production=production, now=now), round(tokens * 0.8)
    while True:
        is_paced = shared.pace.refused_at > 0
        ticket = await pacer.wait(size) if is_paced else Ticket(now(), size)
        await asyncio.sleep(latency / 40)
        accepted, headers = limit.ask(now(), tokens)
        quotas = quotas_in(headers)
        await asyncio.sleep(latency if accepted else latency / 40)
        if accepted:
            return await pacer.answered(ticket, quotas, (tokens - 50, 50)) if is_paced else None
        await pacer.refused(ticket, quotas, retry_after(headers) or time_to_reset(quotas))


@dataclass
class Outcome:
    seconds: float
    time: float
    """This is the time taken, divided by the suite's tokens over the limit's rate."""
    requests: float
    """This is the number of requests for each case."""


async def suite(limit, *, seed=0, cases=500, spread=0.0, concurrency=20, workers=2, pace=None):
    """Play cases of about `TOKENS` tokens each, on workers that share one pace."""
    chance, pace, start = random.Random(seed), pace or Pace(), now()
    sizes = [round(TOKENS * chance.uniform(1 - spread, 1 + spread)) for _ in range(cases)]
    total, shares = sum(sizes), [MemoryPace(pace) for _ in range(workers)]

    async def slot(shared):
        while sizes:
            latency = chance.uniform(0.3, 3) * limit.minute / 60
            await call(limit, shared, tokens=sizes.pop(), latency=latency)

    await asyncio.gather(*(slot(shares[place % workers]) for place in range(concurrency)))
    seconds = now() - start
    return Outcome(seconds, seconds / (total / limit.limit * limit.minute), limit.requests / cases)


def limited_model(limit):
    """Make the mock's answer function for a limit on the real clock.

    The limit's clock starts at its first refusal, so that even a slow machine meets the limit.
    """
    lock, started = threading.Lock(), []
    usage = {"prompt_tokens": TOKENS - 50, "completion_tokens": 50}
    reply = {"choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}], "usage": usage}

    def answer(_):
        with lock:
            accepted, headers = limit.ask(time.monotonic() - started[0] if started else 0)
            if not accepted and not started:
                started.append(time.monotonic())
        refusal = {"error": {"message": "Rate limit reached", "code": "rate_limit_exceeded"}}
        return Raw(200, reply, headers) if accepted else Raw(429, refusal, headers)

    return answer
