"""Starts a whole installation and a mock, and measures the CPU time of each of our processes."""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import psutil

from tests.support import processes
from tests.support.team import Team

IN_FLIGHT = 100
_CASES_PER_REQUEST = 10_000


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU"


def middle(samples: Sequence[Cost]) -> Cost:
    return Cost(median(each.wall for each in samples), median(each.cpu for each in samples))


def run_command(command: Sequence[Any], **options: Any) -> Cost:
    """Run a command that must succeed, and return its cost."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return Cost(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


class Rig:
    def __init__(self, stack: contextlib.ExitStack, *, hosted: bool) -> None:
        self.shape = "hosted" if hosted else "embedded"
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.env = processes.environment(self.folder / "data", GREENROOM_ALLOW_OUTBOUND="127.0.0.1")
        port = processes.free_port()
        self.mock_url = f"http://127.0.0.1:{port}/v1"
        mock = [sys.executable, "-m", "bench.speed.mock", str(port)]
        stack.enter_context(processes.Process(mock, cwd=processes.ROOT))
        self._ours = []
        if hosted:
            self._ours = [stack.enter_context(p) for p in (processes.Postgres(), processes.Redis())]
            self.env |= {"DATABASE_URL": self._ours[0].url, "REDIS_URL": self._ours[1].url}
        self.server = stack.enter_context(processes.Server(self.env))
        self._ours.append(self.server)

    def team(self, **spec: Any) -> Any:
        """Make a new workspace with the assistant `bot`, which has already played one case."""
        made = processes.manage(self.env, "create_workspace", "Bench", "--owner", "a@example.com")
        team = Team(self.server.url, json.loads(made.stdout)["api_key"])
        team.provider(self.mock_url, api_key="mock-key", max_concurrency=IN_FLIGHT)
        team.assistant(**spec)
        team.play(spec)
        return team

    def calls(self) -> int:
        return int(httpx.get(self.mock_url.removesuffix("v1") + "calls").json())

    def worker(self) -> psutil.Process:
        [worker] = psutil.Process(self.server.process.pid).children()
        return worker

    def worker_peak_mb(self) -> float:
        status = Path(f"/proc/{self.worker().pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def cpu(self) -> float:
        """Add up the CPU time of the web, worker, database and broker, and their ended children."""
        total = 0.0
        for each in self._ours:
            root = psutil.Process(each.process.pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += sum(process.cpu_times()[:4])
        return total

    def measure(self, work: Callable[[], Cost | None]) -> Cost:
        """Measure `work`.

        If it runs a command, it returns that command's cost, whose CPU is added.
        """
        cpu, start = self.cpu(), time.perf_counter()
        own = work()
        return Cost(time.perf_counter() - start, self.cpu() - cpu + (own.cpu if own else 0))

    def suite(self, team: Any, cases: int) -> Cost:
        """Measure a suite run from its request to its verdict, which must be a pass."""

        def work() -> None:
            suite = team.ok("POST", "assistants/bot/suite-runs", timeout=None)
            while suite["status"] == "running":
                suite = team.read(f"suite-runs/{suite['id']}", wait=60)
            if suite["counts"]["passed"] != cases:
                sys.exit(f"Not every case passed: {suite}")

        return self.measure(work)


@contextlib.contextmanager
def rig(*, hosted: bool) -> Iterator[Rig]:
    with contextlib.ExitStack() as stack:
        yield Rig(stack, hosted=hosted)


def single_turn(number: int) -> dict[str, Any]:
    check = {"type": "contains", "value": "OK"}
    return {"name": f"case {number}", "content": f"Question {number}", "evaluations": [check]}


def store(team: Any, count: int, case: Callable[[int], dict[str, Any]] = single_turn) -> Any:
    for start in range(0, count, _CASES_PER_REQUEST):
        team.cases(*map(case, range(start, min(count, start + _CASES_PER_REQUEST))))
    return team
