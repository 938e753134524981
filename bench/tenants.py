"""Compares workspace B's slowest call during each of A's bulk jobs with its time alone."""

import argparse
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from bench.speed.rig import Rig, rig, single_turn

TARGET_SECONDS = 1
_CALLERS = 10
_PAUSE_SECONDS = 0.05

Calls = dict[str, Callable[[], object]]


def measure(installed: Rig, cases: int) -> Iterator[str]:
    """Time B's calls during A's bulk jobs, and those of ten production callers of A's."""
    a, b = installed.team(), installed.team()
    for team in (a, b):
        team.timeout = None
        team.publish()
    a.assistant("bulk", model="slow")
    b.assistant("edited")
    case = b.case("edited")
    calls: Calls = {
        "/healthz": partial(b.ok, "GET", f"{installed.server.url}/healthz"),
        "read": partial(b.read, "assistants"),
        "write": lambda: b.ok("PATCH", f"test-cases/{case['id']}", {"tags": [str(time.time())]}),
        "production": partial(b.ok, "POST", "assistants/bot/run", {"content": "Hello"}),
    }
    own = partial(a.ok, "POST", "assistants/bot/run", {"content": "Hello"})
    alone = _slowest_during(partial(time.sleep, 3), calls)
    yield "B alone: " + ", ".join(f"{name} {took:.2f} s" for name, took in alone.items())
    everyone = calls | {f"A {number}": own for number in range(_CALLERS)}
    for name, job in _bulk_jobs(a, cases):
        start = time.perf_counter()
        slowest = _slowest_during(job, everyone)
        worst = max(calls, key=lambda call: slowest[call] - alone[call])
        added = slowest[worst] - alone[worst]
        yield (
            f"{name}, {cases:,} cases, {time.perf_counter() - start:.1f} s: B's slowest ({worst}) "
            f"took {added:.2f} s more than alone{'' if added <= TARGET_SECONDS else ' (a miss)'}; "
            f"A's own production {max(slowest[call] for call in everyone.keys() - calls):.2f} s"
        )


def _bulk_jobs(team: Any, count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the bulk jobs with their bodies encoded, so that this process is quiet as it
    measures."""

    def post(path: str, body: Any = None) -> Callable[[], object]:
        send = partial(team.post, path, headers={"Content-Type": "application/json"})
        content = json.dumps(body or {})
        return lambda: send(content=content).raise_for_status()

    def newest_suite() -> str:
        return str(team.read("assistants/bulk/suite-runs")["results"][0]["id"])

    for name, word in (("import", "Question"), ("import over them", "Another question")):
        rows = "name,content\n" + "".join(f"case {n},{word} {n}\n" for n in range(count))
        files = {"file": ("cases.csv", rows)}
        yield name, partial(team.ok, "POST", "assistants/bulk/test-cases/import", files=files)
    tests = [single_turn(number) for number in range(count)]
    yield "push", post("assistants/bulk/push", {"tests": tests, "force": True})
    yield "gate/run", post("assistants/bulk/gate/run")
    yield "cancel", post(f"suite-runs/{newest_suite()}/cancel")
    yield "a suite run from a file", post("assistants/bulk/suite-runs", {"tests": tests})
    yield "a refused publish", partial(team.post, "assistants/bulk/publish")
    yield "deleting the assistant", partial(team.ok, "DELETE", "assistants/bulk")


def _slowest_during(job: Callable[[], object], calls: Calls) -> dict[str, float]:
    slowest: dict[str, float] = defaultdict(float)
    done = threading.Event()

    def repeat(name: str) -> None:
        while not done.is_set():
            start = time.perf_counter()
            calls[name]()
            slowest[name] = max(slowest[name], time.perf_counter() - start)
            done.wait(_PAUSE_SECONDS)

    with ThreadPoolExecutor(len(calls)) as pool:
        callers = [pool.submit(repeat, name) for name in calls]
        try:
            job()
        finally:
            done.set()
        for caller in callers:
            caller.result()
    return slowest


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tenants", description=__doc__)
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--cases", type=int, default=50_000, help="in each of A's jobs")
    options = parser.parse_args()
    with rig(hosted=options.hosted) as installed:
        for line in measure(installed, options.cases):
            print(f"[{installed.shape}] {line}", flush=True)


if __name__ == "__main__":
    main()
