"""Simulates suite runs with `against`, and counts how often the verdict is right.

    python bench/verdicts.py [--trials 2000] [--seed 1] [--data ../shared/data/tau-bench]

Dice stand in for the model. Every decision is taken by `engine.sequential`, as in a worker. It
exits with 1 if a target is missed. The tau-bench rewards are Sierra's:
https://github.com/sierra-research/tau-bench (MIT).
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from engine.sequential import BLOCKING, More, Outcome, Tally, is_broad_drop, next_step  # noqa: E402
from engine.statistics import Passes, interval, pass_k  # noqa: E402

DATA = ROOT.parent / "shared" / "data" / "tau-bench"
STEADY, SHAKY, ERRATIC = 0.995, 0.9, 0.6


@dataclass(frozen=True)
class Scenario:
    name: str
    published: Sequence[float]
    """Each case's true pass rate."""
    candidate: Sequence[float]


@dataclass(frozen=True)
class Figures:
    """Shares of the trials, but for `runs`, which is the mean number of runs per case."""

    blocked: float
    named: float
    """A case that was changed came out as `regressed`."""
    warned: float
    runs: float


def suite(steady: int, shaky: int, erratic: int) -> list[float]:
    return [STEADY] * steady + [SHAKY] * shaky + [ERRATIC] * erratic


def unchanged(name: str, rates: Sequence[float]) -> Scenario:
    return Scenario(f"{name}, nothing changed", rates, rates)


def one_falls(name: str, rates: Sequence[float], before: float, after: float) -> Scenario:
    fallen = list(rates)
    fallen[fallen.index(before)] = after
    return Scenario(f"{name}, one falls from {100 * before:g}% to {after:.0%}", rates, fallen)


def all_fall(name: str, rates: Sequence[float], points: int) -> Scenario:
    return Scenario(f"{name}, all fall {points} points", rates, [r - points / 100 for r in rates])


USUAL = suite(170, 20, 10)
UNCHANGED = unchanged("200 cases", USUAL)
BROKEN = one_falls("200 cases", USUAL, STEADY, 0)
FALLEN = one_falls("200 cases", USUAL, STEADY, 0.1)


def scenarios(tau_rates: Sequence[float]) -> Iterator[Scenario]:
    yield from (UNCHANGED, BROKEN, FALLEN)
    for before, after in ((STEADY, 0.5), (SHAKY, 0), (ERRATIC, 0)):
        yield one_falls("200 cases", USUAL, before, after)
    yield from (all_fall("200 cases", USUAL, points) for points in (3, 5))
    for name, rates in (("10 cases", suite(8, 1, 1)), ("2,000 cases", suite(1700, 200, 100))):
        yield unchanged(name, rates)
        yield from (one_falls(name, rates, STEADY, after) for after in (0, 0.1))
    if tau_rates:
        yield unchanged("tau-bench", tau_rates)
        yield one_falls("tau-bench", tau_rates, 1, 0)


def play(dice: Random, rate: float, runs: int) -> Tally:
    passed = sum(dice.random() < rate for _ in range(runs))
    return Tally(passed, runs - passed)


def examine(dice: Random, new: float, old: float, examined: int) -> tuple[Outcome, int]:
    """What becomes of one failure, and the extra runs that it took."""
    candidate = reference = Tally()
    while isinstance(step := next_step(candidate, reference, examined=examined), More):
        candidate = candidate.plus(play(dice, new, step.candidate))
        reference = reference.plus(play(dice, old, step.reference))
    return step.outcome, candidate.runs + reference.runs


def simulate(scenario: Scenario, trials: int, seed: int) -> Figures:
    dice = Random(f"{seed} {scenario.name}")
    old, new = scenario.published, scenario.candidate
    blocked = named = warned = runs = 0
    for _ in range(trials):
        # The version has one stored result for each case, as it would after being published.
        failed_before, failed = (
            {case for case, rate in enumerate(rates) if dice.random() >= rate}
            for rates in (old, new)
        )
        found = {case: examine(dice, new[case], old[case], len(failed)) for case in sorted(failed)}
        regressed = {case for case, (outcome, _) in found.items() if outcome == "regressed"}
        blocked += any(outcome in BLOCKING for outcome, _ in found.values())
        named += any(new[case] < old[case] for case in regressed)
        runs += len(new) + sum(extra for _, extra in found.values())
        # A case that did the same on both sides adds nothing to this test.
        warned += is_broad_drop(
            (Passes(int(case in failed), 1), Passes(int(case not in failed), 1))
            for case in (failed ^ failed_before) - regressed
        )
    return Figures(blocked / trials, named / trials, warned / trials, runs / trials / len(new))


def missed_targets(same: Figures, broken: Figures, fallen: Figures) -> list[str]:
    targets = {
        "at most 2% false blocks": same.blocked <= 0.02,
        "at most 1.3 times the runs": same.runs <= 1.3,
        "a broken case named in 99%": broken.named >= 0.99,
        "a fall to 10% named in 87%": fallen.named >= 0.87,
    }
    return [target for target, met in targets.items() if not met]


def tau_passes(data: Path) -> list[Passes]:
    rewards = defaultdict(list)
    for recording in json.loads((data / "gpt-4o-airline.json").read_text("utf-8")):
        rewards[recording["task_id"]].append(recording["reward"] == 1)
    return [Passes(sum(each), len(each)) for each in rewards.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()
    tau = tau_passes(given.data) if given.data.is_dir() else []

    print("| Scenario | Blocked (95% interval) | Named as regressed | Warned | Runs per case |")
    print("|---|---|---|---|---|")
    results = []
    for scenario in scenarios([each.passed / each.runs for each in tau]):
        results.append(got := simulate(scenario, given.trials, given.seed))
        low, high = interval(round(got.blocked * given.trials), given.trials)
        named = "" if scenario.candidate == scenario.published else f"{got.named:.1%}"
        print(
            f"| {scenario.name} | {got.blocked:.1%} ({100 * low:.1f} to {100 * high:.1f}) "
            f"| {named} | {got.warned:.1%} | {got.runs:.2f} |",
            flush=True,
        )

    print()
    for rule, tries in (("all must pass", 1), ("all must pass in three tries", 3)):
        blocked = 1 - prod(1 - (1 - rate) ** tries for rate in USUAL)
        print(f'With nothing changed in 200 cases, "{rule}" blocks {blocked:.1%} (computed).')
    if tau:
        print("tau-bench's pass^k:", ", ".join(f"{k.rate:.3f}" for k in pass_k(Counter(tau))))
    else:
        print(f"tau-bench was left out: {given.data} is not there.")
    missed = missed_targets(*results[:3])
    print(f"Missed: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
