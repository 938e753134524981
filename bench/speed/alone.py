"""Measures what Greenroom costs by itself. Each scenario yields lines of figures."""

import asyncio
import http.client
import json
import time
from collections.abc import Iterator
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from bench.speed.rig import IN_FLIGHT, Cost, Rig, middle, single_turn, store

CASES = 1000
_CHAT = {"messages": [{"role": "user", "content": "Hello"}]}


def stored(rig: Rig, samples: int) -> Iterator[str]:
    team = store(rig.team(), CASES)
    cost = middle([rig.suite(team, CASES) for _ in range(samples)])
    yield f"1,000 stored cases: {cost}; {cost.cpu * 1000 / CASES:.2f} ms of CPU for each"


def latency(rig: Rig, samples: int) -> Iterator[str]:
    async def bare_client() -> float:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

            async def caller() -> None:
                for _ in range(CASES // IN_FLIGHT):
                    url, body = f"{rig.mock_url}/chat/completions", _CHAT | {"model": "slow"}
                    async with session.post(url, json=body) as response:
                        await response.json()

            start = time.perf_counter()
            await asyncio.gather(*(caller() for _ in range(IN_FLIGHT)))
            return time.perf_counter() - start

    team = store(rig.team(model="slow"), CASES)
    bare = median(asyncio.run(bare_client()) for _ in range(samples))
    cost = middle([rig.suite(team, CASES) for _ in range(samples)])
    yield f"1,000 at 500 ms: {cost}; a bare client {bare:.2f} s; {cost.wall / bare:.2f} times"


def calls(rig: Rig, samples: int) -> Iterator[str]:
    def conversation(number: int) -> dict[str, Any]:
        return {
            "name": f"case {number}",
            "transcript": [{"text": f"Question {number}.{turn}"} for turn in range(5)],
            "stubs": {"lookup_order": {"status": "delivered"}},
            "expect": {"tool:lookup_order": {"order_id": "17"}},
            "evaluations": [{"type": "judge", "rubric": "Stays polite."}],
        }

    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    tool = {"id": "lookup_order", "parameters": schema, "effects": "read"}
    talkers = store(rig.team(tools=[tool], judge={"model": "judge"}), CASES, conversation)
    streamers = store(rig.team(), CASES, lambda n: single_turn(n) | {"test_type": "streaming"})
    for label, team in (("five-turn conversations", talkers), ("streams", streamers)):
        before = rig.calls()
        cost = middle([rig.suite(team, CASES) for _ in range(samples)])
        made = (rig.calls() - before) // samples
        yield f"1,000 {label}: {cost}; {made:,} calls, {cost.cpu * 1000 / made:.2f} ms of CPU each"


def scale(rig: Rig, samples: int) -> Iterator[str]:
    """Measure two sizes of suite once each, since the larger takes minutes."""
    costs: dict[int, Cost] = {}
    for count in (10_000, 100_000):
        costs[count] = rig.suite(store(rig.team(), count), count)
        yield f"{count:,} stored cases: {costs[count]}"
    ratio = costs[100_000].wall / costs[10_000].wall / 10
    yield f"Time for each case: {ratio:.2f} times. The worker's peak: {rig.worker_peak_mb():.0f} MB"


def fairness(rig: Rig, samples: int) -> Iterator[str]:
    for model in ("mock", "slow"):
        large, small = store(rig.team(model=model), 20_000), store(rig.team(model=model), 10)
        large.ok("PATCH", "providers/main", {"max_concurrency": 10_000})  # It fills the worker.
        ahead = large.start_suite()
        worst = max(rig.suite(small, 10).wall for _ in range(samples))
        left = large.ok("POST", f"suite-runs/{ahead['id']}/cancel")["counts"]["cancelled"]
        yield f"10 cases behind 20,000 ({model}): {worst:.2f} s at worst, with {left:,} still ahead"


def production(rig: Rig, samples: int) -> Iterator[str]:
    def median_ms(url: str, body: dict[str, Any], key: str) -> float:
        parts, times = urlsplit(url), []
        connection = http.client.HTTPConnection(parts.netloc)
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        for _ in range(100 * samples):
            start = time.perf_counter()
            connection.request("POST", parts.path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            if b"OK" not in response.read() or response.status != 200:
                raise SystemExit(f"{url} answered {response.status}.")
            times.append(time.perf_counter() - start)
        return median(times) * 1000

    team = rig.team()
    team.publish()
    direct = median_ms(f"{rig.mock_url}/chat/completions", _CHAT | {"model": "mock"}, "mock-key")
    for route, body in (
        ("assistants/bot/run", {"content": "Hello"}),
        ("chat/completions", _CHAT | {"model": "bot"}),
    ):
        through = median_ms(f"{rig.server.url}/api/v1/{route}", body, team.key)
        yield f"{route}: {through - direct:.1f} ms added at the median"
