"""Paces calls on a virtual clock, so every figure here is the same on any machine."""

import asyncio
import random

import pytest

from engine import limits
from engine.pacing.pace import Pace
from engine.pacing.pacer import GaveUp, size_of
from engine.pacing.time_limit import TimeLimit, waiting
from tests.support.rate_limits import (
    HINTS,
    KINDS,
    MemoryPace,
    TokenLimit,
    call,
    now,
    on_a_virtual_clock,
    suite,
)


class Refusing:
    """Refuses the requests for which `refuses` is true, with these headers."""

    limit, minute = 1, 60

    def __init__(self, refuses, headers=None):
        self.refuses, self.headers, self.times = refuses, headers or {}, []

    @property
    def requests(self):
        return len(self.times)

    def ask(self, at, tokens):
        self.times.append(at)
        return (False, self.headers) if self.refuses(at - self.times[0], tokens) else (True, {})


@pytest.mark.parametrize("hints", HINTS)
@pytest.mark.parametrize("kind", KINDS)
def test_500_cases_take_at_most_a_fifth_more_time_and_requests_than_the_limit_needs(kind, hints):
    for tokens, spread in ((30_000, 0), (30_000, 0.5), (200_000, 0.5)):
        outcome = on_a_virtual_clock(suite(TokenLimit(kind, hints, tokens), seed=7, spread=spread))
        assert outcome.time <= 1.2 and 1 < outcome.requests <= 1.2, (tokens, outcome)


def test_a_limit_that_is_raised_is_found():
    async def work():
        limit = TokenLimit("bucket", "none", 30_000)
        asyncio.get_running_loop().call_later(300, setattr, limit, "limit", 600_000)
        return await suite(limit)

    assert on_a_virtual_clock(work()).seconds < 700  # At the old limit it takes 1,526 s.


@pytest.mark.parametrize(("share", "slowdown"), [(0.002, 1.2), (0.1, 2), (0.3, 8)])
def test_refusals_that_do_not_depend_on_the_rate_never_bring_a_suite_to_a_halt(share, slowdown):
    chance = random.Random(3)
    free = on_a_virtual_clock(suite(Refusing(lambda *_: False)))
    refused = on_a_virtual_clock(suite(Refusing(lambda *_: chance.random() < share)))
    assert refused.requests > 1 and refused.seconds < free.seconds * slowdown


def test_after_a_stated_pause_the_calls_resume_one_by_one():
    limit = Refusing(lambda after, _: after < 14, {"Retry-After": "14"})
    on_a_virtual_clock(suite(limit, cases=20))
    first, resumed = limit.times[0], limit.times[20:]
    assert len(resumed) == 20 and min(resumed) >= first + 14
    assert len([at for at in resumed if at < resumed[0] + 0.1]) <= 3


@pytest.mark.parametrize("headers", [{}, {"retry-after-ms": "1"}, {"Retry-After": "86400"}])
def test_a_call_gives_up_only_after_the_stated_time_with_no_answer(headers):
    limit = Refusing(lambda *_: True, headers)

    async def work():
        start = now()
        with pytest.raises(GaveUp, match="no call through for 15 minutes") as raised:
            await call(limit, MemoryPace())
        return now() - start, raised.value.is_stalled

    seconds, is_stalled = on_a_virtual_clock(work())
    assert is_stalled and limits.RATE_LIMIT_SECONDS <= seconds < limits.RATE_LIMIT_SECONDS + 5
    assert 3 <= limit.requests < 100


def test_a_call_waits_longer_than_that_while_others_get_through():
    outcome = on_a_virtual_clock(suite(TokenLimit("bucket", "headers", 1600), cases=40))
    assert outcome.seconds > 2 * limits.RATE_LIMIT_SECONDS


def test_a_call_that_alone_is_always_refused_gives_up_without_stopping_the_others():
    limit, pace = Refusing(lambda _, tokens: tokens > 10_000), Pace()

    async def work():
        others = asyncio.create_task(suite(limit, pace=pace, cases=3000, concurrency=2))
        with pytest.raises(GaveUp, match="while it let others through") as raised:
            await call(limit, MemoryPace(pace), tokens=50_000)
        await others
        return raised.value

    assert not on_a_virtual_clock(work()).is_stalled


@pytest.mark.parametrize("hints", ["headers", "retry-after", "none"])
def test_production_calls_go_ahead_of_a_suite_that_fills_the_limit(hints):
    limit, pace = TokenLimit("bucket", hints, 30_000), Pace()

    async def work():
        tests, waits = asyncio.create_task(suite(limit, pace=pace, cases=200)), []
        for _ in range(15):
            await asyncio.sleep(31)
            start = now()
            await call(limit, MemoryPace(pace), latency=0.01, production=True)
            waits.append(now() - start)
        await tests
        return waits

    # The limit frees one call every 3.2 s, and each of the suite's calls waits a minute in line.
    assert max(on_a_virtual_clock(work())) < (0.1 if hints == "headers" else 10)


@pytest.mark.parametrize(("headers", "longest"), [({}, 65), ({"Retry-After": "120"}, 1)])
def test_a_production_call_does_not_wait_for_ever(headers, longest):
    async def work():
        start = now()
        with pytest.raises(GaveUp, match="65 seconds"):
            await call(Refusing(lambda *_: True, headers), MemoryPace(), production=True)
        return now() - start

    assert on_a_virtual_clock(work()) <= longest


def test_a_time_limit_stands_still_while_any_of_its_tasks_waits():
    async def wait(seconds):
        with waiting():
            await asyncio.sleep(seconds)

    async def work():
        start = now()
        with pytest.raises(TimeoutError):
            async with TimeLimit(10):
                await asyncio.sleep(4)
                await asyncio.gather(wait(100), wait(300))
                await asyncio.sleep(1000)
        return now() - start

    assert on_a_virtual_clock(work()) == pytest.approx(310)


def test_a_files_bytes_are_not_taken_for_tokens():
    data = "A" * 1_000_000
    files = [{"url": f"data:image/png;base64,{data}"}, {"type": "base64", "data": data}]
    assert size_of({"messages": [{"content": ["word" * 500, *files]}]}) == 2501
