"""Runs the speed scenarios that the command line names, and prints their figures."""

import argparse
import socket
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.speed import alone, large
from bench.speed.beside import beside
from bench.speed.rig import Rig, rig

SCENARIOS: dict[str, Callable[[Rig, int], Iterator[str]]] = {
    scenario.__name__: scenario
    for scenario in (
        *(alone.stored, alone.latency, alone.calls),
        *(alone.scale, alone.fairness, alone.production),
        *(large.long_runs, large.knowledge),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.speed")
    parser.add_argument("scenarios", nargs="*", help=f"any of: {', '.join(SCENARIOS)}")
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--samples", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--promptfoo", type=Path, help="its executable, to run side by side")
    parser.add_argument(
        "--cases", type=int, nargs="+", default=[1, 1000, 10_000], help="sizes, beside promptfoo"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    chosen = [SCENARIOS[name] for name in options.scenarios]
    if options.promptfoo:
        if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
            parser.error("promptfoo calls home. Run this inside `unshare -n`; see docs/speed.md.")
        chosen.append(partial(beside, promptfoo=options.promptfoo.resolve(), counts=options.cases))
    for scenario in chosen or SCENARIOS.values():
        with rig(hosted=options.hosted) as installed:
            for line in scenario(installed, options.samples):
                print(f"[{installed.shape}] {line}", flush=True)


main()
