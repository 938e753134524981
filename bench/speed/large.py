"""Measures what long conversations and many documents cost.

Each scenario yields lines of figures.
"""

import random
from collections.abc import Iterator
from statistics import median
from typing import Any

from bench.speed.rig import Rig, single_turn

RUNS, TURNS = 20, 100
_DOCUMENT_WORDS, _VOCABULARY = 70_000, 5000
_ROUNDS = 10


def long_runs(rig: Rig, samples: int) -> Iterator[str]:
    """Measure long conversations once, since the figure is the worker's peak."""
    team = rig.team(model="wordy", simulator={"model": "simulator"})
    case = {
        "simulated_scenario": "Keep asking.",
        "max_conversation_turns": TURNS,
        "expect": {"ending": "turn_limit"},
    }
    team.cases(*[case] * RUNS)
    idle = rig.worker_peak_mb()
    cost = rig.suite(team, RUNS)
    peak = rig.worker_peak_mb()
    yield f"{RUNS} runs of {TURNS} turns: {cost}; the worker's peak {peak:.0f} MB, from {idle:.0f}"


def knowledge(rig: Rig, samples: int) -> Iterator[str]:
    """Run assistants with 0.5 MB of documents each in turn, which is the worst order for
    a cache."""
    team = rig.team()
    slugs = [f"bot-{number}" for number in range(24)]
    for slug in slugs:
        team.assistant(slug, model="searcher", knowledge=[_document(slug)])
        team.cases(single_turn(0) | {"expect": {"tool:search_knowledge": "called"}}, slug=slug)

    def cpu_per_case(assistants: list[str], rounds: int) -> float:
        before = sum(rig.worker().cpu_times()[:2])
        for slug in assistants * rounds:
            if (suite := team.suite(slug))["status"] != "passed":
                raise SystemExit(f"The case did not pass: {suite}")
        return float(sum(rig.worker().cpu_times()[:2]) - before) / len(assistants) / rounds

    costs = []
    for assistants in (slugs[:16], slugs):
        cpu_per_case(assistants, 1)  # This builds each index for the first time.
        costs.append(median(cpu_per_case(assistants, _ROUNDS) for _ in range(samples)))
        yield f"{len(assistants)} assistants: {costs[-1] * 1000:.1f} ms of worker CPU for each case"
    yield f"24 against 16: {costs[1] / costs[0]:.2f} times; peak {rig.worker_peak_mb():.0f} MB"


def _document(seed: str) -> dict[str, Any]:
    numbers = random.Random(seed).choices(range(_VOCABULARY), k=_DOCUMENT_WORDS)
    return {"title": "Manual", "text": " ".join(f"w{number}x" for number in numbers)}
