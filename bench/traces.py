"""Measures trace ingest through one real web process, and the worker that `serve` starts."""

import argparse
import gzip
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from bench.speed.rig import Rig, rig, store
from engine import limits
from tests.support import traced

TARGET_SPANS_A_SECOND = 2000
TARGET_GROWTH = 12
TARGET_SECONDS_TO_SHOW = 10
_TRACES_PER_EXPORT = 128  # These are the 512 spans that an SDK sends at once.
_SENDERS = 2
_SPANS_PER_TRACE = 4
_SUITE_CASES = 300
_JSON = {"Content-Type": "application/json"}
_REDACTING = {
    "name": "card",
    "when": {"type": "regex", "value": r"\d{13,16}"},
    "action": "redact",
}


def one_trace(number: int) -> list[dict[str, Any]]:
    """Make a turn with two model calls, a tool call and a root: about 4 kB in all."""
    root, said = traced.root_span(f"session {number // 5}"), traced.said
    call = {"type": "tool_call", "id": "c1", "name": "lookup", "arguments": {"order": number}}
    asked = {"role": "assistant", "parts": [call]}
    result = {"type": "tool_call_response", "id": "c1", "response": "It left the warehouse."}
    prompt = [
        said("system", "You work for a shop, and answer questions about orders. " * 15),
        said("user", f"Where is my order {number}? I placed it last week."),
    ]
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.tool.call.arguments": json.dumps(call["arguments"]),
        "gen_ai.tool.call.result": result["response"],
    }
    reply = said("assistant", f"Order {number} has left the warehouse. " * 5)
    return [
        traced.chat(root, prompt, asked),
        traced.span(root["traceId"], "execute_tool lookup", tool, parent=root),
        traced.chat(root, [*prompt, asked, {"role": "tool", "parts": [result]}], reply),
        root,
    ]


class Exports:
    """Holds encoded requests, so that this process is quiet as it measures."""

    def __init__(self, count: int, *, as_json: bool = False) -> None:
        self.spans = count * _TRACES_PER_EXPORT * _SPANS_PER_TRACE
        self.headers = _JSON if as_json else traced.PROTOBUF
        self.bodies = []
        for first in range(0, count * _TRACES_PER_EXPORT, _TRACES_PER_EXPORT):
            numbers = range(first, first + _TRACES_PER_EXPORT)
            spans = [span for number in numbers for span in one_trace(number)]
            self.last_trace = spans[-1]["traceId"]
            self.bodies.append(
                json.dumps(traced.as_json(spans)).encode() if as_json else traced.as_protobuf(spans)
            )

    def send(self, team: Any, slug: str) -> None:
        def post(body: bytes) -> None:
            path = f"assistants/{slug}/otlp/v1/traces"
            team.post(path, content=body, headers=self.headers).raise_for_status()

        with ThreadPoolExecutor(_SENDERS) as pool:
            list(pool.map(post, self.bodies[:-1]))
        post(self.bodies[-1])  # Traces are assembled in order, so this one's come last.


def wait_for(team: Any, slug: str, trace_id: str) -> None:
    while not team.read(f"assistants/{slug}/traces", trace_id=trace_id)["results"]:
        time.sleep(0.05)


def _cpu(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def throughput(installed: Rig, team: Any, exports: int) -> Iterator[str]:
    web, worker = psutil.Process(installed.server.process.pid), installed.worker()

    def timed(label: str, sent: Exports, **spec: Any) -> tuple[float, float, str]:
        slug = f"bot-{time.time_ns()}"
        team.assistant(slug, **spec)
        web_cpu, worker_cpu, start = _cpu(web), _cpu(worker), time.perf_counter()
        sent.send(team, slug)
        taken, web_cpu = time.perf_counter() - start, _cpu(web) - web_cpu
        wait_for(team, slug, sent.last_trace)
        shown, worker_cpu = time.perf_counter() - start, _cpu(worker) - worker_cpu
        runs = team.all(f"assistants/{slug}/traces", status="unchecked")
        if len(runs) * _SPANS_PER_TRACE != sent.spans:
            raise SystemExit(f"{sent.spans:,} spans gave {len(runs):,} runs.")
        rate = sent.spans / taken
        line = (
            f"{label}, {sent.spans:,} spans: taken in {taken:.2f} s, {rate:,.0f} a second"
            f"{_miss(rate < TARGET_SPANS_A_SECOND)}, with {web_cpu:.2f} s of the web's CPU; "
            f"all shown after {shown:.2f} s, with {worker_cpu:.2f} s of the worker's"
        )
        return taken, shown, line

    few, many = Exports(exports), Exports(10 * exports)
    timed("warming up", Exports(1))
    small, large = sorted(timed("protobuf", few) for _ in range(3))[1], timed("protobuf", many)
    yield from (small[2], large[2])
    growth = large[0] / small[0]
    yield (
        f"ten times the spans: {growth:.1f} times as long to take{_miss(growth > TARGET_GROWTH)}, "
        f"and {large[1] / small[1]:.1f} times as long to show"
    )
    yield timed("JSON", Exports(exports, as_json=True))[2]
    yield timed("protobuf with a redacting guard", few, guards={"input": [_REDACTING]})[2]

    store(team, _SUITE_CASES)
    alone = installed.suite(team, _SUITE_CASES).wall
    team.assistant("flooded")
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(many.send, team, "flooded")
        beside = installed.suite(team, _SUITE_CASES).wall
        flood.result()
    yield f"a suite of {_SUITE_CASES} cases: {alone:.2f} s alone, {beside:.2f} s during the flood"


def time_to_show(team: Any) -> str:
    seconds = []
    for number in range(7):
        spans, start = one_trace(number), time.perf_counter()
        team.ok("POST", traced.OTLP, traced.as_json(spans))
        wait_for(team, "bot", spans[0]["traceId"])
        seconds.append(time.perf_counter() - start)
    slowest = f"{max(seconds):.2f} s at most{_miss(max(seconds) > TARGET_SECONDS_TO_SHOW)}"
    return f"one trace shows after {median(seconds):.2f} s, and {slowest}"


def refusals(installed: Rig, team: Any) -> Iterator[str]:
    most, zipped = limits.JSON_REQUEST_BYTES, traced.PROTOBUF | {"Content-Encoding": "gzip"}
    bodies: dict[str, tuple[Callable[[], bytes], dict[str, str]]] = {
        "a body over the limit": (lambda: bytes(most + 1), traced.PROTOBUF),
        "a gzip bomb of 1 GB": (lambda: gzip.compress(bytes(100 * limits.MB)) * 10, zipped),
        "20 MB that are not protobuf": (lambda: b"\xff" * most, traced.PROTOBUF),
        "20 MB of empty messages": (lambda: b"\x0a\x00" * (most // 2), traced.PROTOBUF),
        "20 MB of open brackets": (lambda: b"[" * most, _JSON),
        "20 MB of empty objects": (
            lambda: b'{"resourceSpans":[' + b"{}," * (most // 3 - 10) + b"{}]}",
            _JSON,
        ),
        "20 MB of JSON that is cut off": (lambda: b'{"a":"' + b"x" * (most - 6), _JSON),
    }
    process = Path(f"/proc/{installed.server.process.pid}")
    for label, (make, headers) in bodies.items():
        body = make()
        (process / "clear_refs").write_text("5")  # This resets the peak.
        before, start = _peak_mb(process), time.perf_counter()
        status = team.post(traced.OTLP, content=body, headers=headers).status_code
        seconds, grown = time.perf_counter() - start, _peak_mb(process) - before
        wrong = _miss(status not in (400, 413))
        yield f"{label}: {status}{wrong} in {seconds:.2f} s, peak memory up {grown:.0f} MB"


def _peak_mb(process: Path) -> float:
    return int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _miss(missed: bool) -> str:
    return " (a miss)" if missed else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.traces", description=__doc__)
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--exports", type=int, default=5, help="of 512 spans, in the small job")
    options = parser.parse_args()
    with rig(hosted=options.hosted) as installed:
        team = installed.team()

        def measure() -> Iterator[str]:
            yield from refusals(installed, team)
            yield time_to_show(team)
            yield from throughput(installed, team, options.exports)

        for line in measure():
            print(f"[{installed.shape}] {line}", flush=True)


if __name__ == "__main__":
    main()
