"""Simulates suite runs with `against`, and counts how often the verdict is right.

    python bench/verdicts.py [--trials 2000] [--seed 1] [--only TEXT] [--data FOLDER]

Dice stand in for the model. Every decision is taken by `engine.verdicts.sequential`, as in a
worker. It exits with 1 if a target is missed. The tau-bench rewards are Sierra's:
https://github.com/sierra-research/tau-bench (MIT).
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from pathlib import Path
from random import Random
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from engine.verdicts.sequential import (  # noqa: E402
    BLOCKING,
    Decided,
    More,
    Observations,
    Tally,
    is_broad_drop,
    next_step,
)
from engine.verdicts.statistics import Passes, interval, pass_k  # noqa: E402

DATA = ROOT.parent / "shared" / "data" / "tau-bench"
STEADY, SHAKY, ERRATIC = 0.995, 0.9, 0.6
HARD, JUDGE = 0.999, 0.4
# A row that has a target gets more trials, so that luck does not decide whether it is met.
_TIMES_FOR_A_TARGET = 5

# These are the true pass rate of each of a case's checks. They fail independently of one another.
Rates = tuple[float, ...]


@dataclass(frozen=True)
class Scenario:
    name: str
    published: Sequence[Rates]
    candidate: Sequence[Rates]
    stored: int = 1
    """The version has this many stored runs of each case, counting the one at publishing."""


@dataclass(frozen=True)
class Figures:
    """Holds shares of the trials, except for `runs`, which is the mean number of runs per case."""

    blocked: float
    named: float
    """A case came out as `regressed`, and its verdict names a check that was changed."""
    warned: float
    runs: float


class Target(NamedTuple):
    """Holds the worst `Figures` that a scenario may have."""

    blocked: float = 1
    named: float = 0
    runs: float = inf


_HIDDEN = "200 cases of 3 checks, a hard check falls to 0% beside a 40% judge"
TARGETS = {
    "200 cases, nothing changed": Target(blocked=0.02, runs=1.3),
    "200 cases, one falls from 99.5% to 0%": Target(named=0.99),
    "200 cases, one falls from 99.5% to 10%": Target(named=0.87),
    "200 cases of 3 checks, nothing changed": Target(blocked=0.015),
    _HIDDEN: Target(named=0.99),
    "200 cases, nothing changed, 10 stored runs": Target(blocked=0.005, runs=1.12),
    "200 cases, one falls from 99.5% to 0%, 10 stored runs": Target(named=0.99),
    "200 cases, one falls from 99.5% to 10%, 10 stored runs": Target(named=0.87),
    "200 cases of 3 checks, nothing changed, 10 stored runs": Target(blocked=0.015),
    f"{_HIDDEN}, 10 stored runs": Target(named=0.99),
    "tau-bench, nothing changed, 10 stored runs": Target(blocked=0.005, runs=2.2),
}


def suite(steady: int, shaky: int, erratic: int) -> list[Rates]:
    return [(rate,) for rate in [STEADY] * steady + [SHAKY] * shaky + [ERRATIC] * erratic]


def with_checks(cases: Sequence[Rates], *judges: float) -> list[Rates]:
    """Add two hard checks to each case, and give the first few these judges as their own check."""
    return [(HARD, HARD, *rates) for rates in (*zip(judges), *cases[len(judges) :])]


def unchanged(name: str, cases: Sequence[Rates]) -> Scenario:
    return Scenario(f"{name}, nothing changed", cases, cases)


def one_falls(name: str, cases: Sequence[Rates], before: float, after: float) -> Scenario:
    fallen = list(cases)
    fallen[fallen.index((before,))] = (after,)
    return Scenario(f"{name}, one falls from {100 * before:g}% to {after:.0%}", cases, fallen)


def check_falls(name: str, cases: Sequence[Rates], after: float) -> Scenario:
    """Build a scenario in which the pass rate of the first case's first check falls to `after`."""
    said = f"a hard check falls to {after:.0%} beside a {cases[0][-1]:.0%} judge"
    return Scenario(f"{name}, {said}", cases, [(after, *cases[0][1:]), *cases[1:]])


def all_fall(name: str, cases: Sequence[Rates], points: int) -> Scenario:
    fallen = [(rate - points / 100,) for (rate,) in cases]
    return Scenario(f"{name}, all fall {points} points", cases, fallen)


def with_history(scenario: Scenario) -> Scenario:
    return replace(scenario, name=f"{scenario.name}, 10 stored runs", stored=10)


USUAL = suite(170, 20, 10)
JUDGED = with_checks(USUAL, *[JUDGE] * 10)
TARGETED = (
    unchanged("200 cases", USUAL),
    one_falls("200 cases", USUAL, STEADY, 0),
    one_falls("200 cases", USUAL, STEADY, 0.1),
    unchanged("200 cases of 3 checks", JUDGED),
    check_falls("200 cases of 3 checks", JUDGED, 0),
)
TARGETED_WITH_HISTORY = tuple(map(with_history, TARGETED))


def scenarios(tau: Sequence[Rates]) -> Iterator[Scenario]:
    yield from TARGETED
    yield check_falls("200 cases of 3 checks", JUDGED, 0.5)
    yield check_falls("200 cases of 3 checks", with_checks(USUAL, 0), 0)
    alone = [(HARD, HARD, JUDGE)]
    yield from (unchanged("1 case of 3 checks", alone), check_falls("1 case of 3 checks", alone, 0))
    for before, after in ((STEADY, 0.5), (SHAKY, 0), (ERRATIC, 0)):
        yield one_falls("200 cases", USUAL, before, after)
    yield from (all_fall("200 cases", USUAL, points) for points in (3, 5))
    for name, cases in (("10 cases", suite(8, 1, 1)), ("2,000 cases", suite(1700, 200, 100))):
        yield unchanged(name, cases)
        yield from (one_falls(name, cases, STEADY, after) for after in (0, 0.1))
    if tau:
        yield unchanged("tau-bench", tau)
        yield one_falls("tau-bench", tau, 1, 0)
    yield from TARGETED_WITH_HISTORY
    yield with_history(check_falls("200 cases of 3 checks", JUDGED, 0.5))
    yield with_history(check_falls("200 cases of 3 checks", with_checks(USUAL, 0), 0))
    for before, after in ((STEADY, 0.5), (SHAKY, 0), (ERRATIC, 0)):
        yield with_history(one_falls("200 cases", USUAL, before, after))
    if tau:
        yield with_history(unchanged("tau-bench", tau))
        yield with_history(one_falls("tau-bench", tau, 1, 0))


class Run(NamedTuple):
    passed: bool
    checks: list[bool]


def play(dice: Random, rates: Rates) -> Run:
    checks = [dice.random() < rate for rate in rates]
    return Run(all(checks), checks)


def tally(outcomes: Sequence[bool]) -> Tally:
    return Tally(sum(outcomes), len(outcomes) - sum(outcomes))


def examine(
    dice: Random, new: Rates, old: Rates, *, first: Run, stored: Sequence[Run], examined: int
) -> tuple[Decided, int]:
    """Return the verdict on one failure, and the number of extra runs that it took.

    The version was published with the first of the `stored` runs.
    """
    before = tally([run.passed for run in stored])
    checks_before = [tally(each) for each in zip(*(run.checks for run in stored), strict=True)]
    own: list[Run] = []
    other: list[Run] = []
    while True:
        mine, theirs = (tally([run.passed for run in side]) for side in (own, other))
        case = Observations(mine, theirs, tally([first.passed]), stored[0].passed, before)
        checks = {
            str(place): Observations(
                tally([run.checks[place] for run in own]),
                tally([run.checks[place] for run in other]),
                tally([first.checks[place]]),
                stored[0].checks[place],
                checks_before[place],
            )
            for place in range(len(new))
        }
        step = next_step(case, checks, examined=examined)
        if not isinstance(step, More):
            return step, len(own) + len(other)
        own += [play(dice, new) for _ in range(step.candidate)]
        other += [play(dice, old) for _ in range(step.reference)]


def failures(dice: Random, cases: Sequence[Rates], chances: Sequence[float]) -> dict[int, Run]:
    """Simulate one run of each case. To save time, only a failed case has its checks drawn."""
    failed = {}
    for case, chance in enumerate(chances):
        if dice.random() >= chance:
            while (run := play(dice, cases[case])).passed:
                pass
            failed[case] = run
    return failed


def simulate(scenario: Scenario, trials: int, seed: int) -> Figures:
    dice = Random(f"{seed} {scenario.name}")
    old, new = scenario.published, scenario.candidate
    old_chances, new_chances = ([prod(rates) for rates in side] for side in (old, new))
    blocked = named = warned = runs = 0
    for _ in range(trials):
        # The version was published with one result for each case.
        failed_before, failed = failures(dice, old, old_chances), failures(dice, new, new_chances)
        found = {}
        for case, first in failed.items():
            stored = [failed_before.get(case, Run(True, [True] * len(old[case])))]
            stored += [play(dice, old[case]) for _ in range(scenario.stored - 1)]
            found[case], extra = examine(
                dice, new[case], old[case], first=first, stored=stored, examined=len(failed)
            )
            runs += extra
        regressed = {case for case, each in found.items() if each.outcome == "regressed"}
        blocked += any(each.outcome in BLOCKING for each in found.values())
        named += any(
            new[case][check] < old[case][check]
            for case in regressed
            for check in map(int, found[case].checks)
        )
        # A case that did the same on both sides adds nothing to this test.
        warned += is_broad_drop(
            (Passes(int(case in failed), 1), Passes(int(case not in failed), 1))
            for case in (failed.keys() ^ failed_before.keys()) - regressed
        )
    return Figures(blocked / trials, named / trials, warned / trials, 1 + runs / trials / len(new))


def missed_targets(scenario: Scenario, got: Figures) -> list[str]:
    target = TARGETS[scenario.name]
    missed = {
        f"at most {target.blocked:.1%} blocked": got.blocked > target.blocked,
        f"at least {target.named:.0%} named": got.named < target.named,
        f"at most {target.runs} runs per case": got.runs > target.runs,
    }
    return [f"{scenario.name}: {what}" for what, is_missed in missed.items() if is_missed]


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
    parser.add_argument("--only", default="", help="Run the scenarios whose name has this text.")
    given = parser.parse_args()
    tau = tau_passes(given.data) if given.data.is_dir() else []

    print("| Scenario | Blocked (95% interval) | Named as regressed | Warned | Runs per case |")
    print("|---|---|---|---|---|")
    missed = []
    for scenario in scenarios([(each.passed / each.runs,) for each in tau]):
        if given.only not in scenario.name:
            continue
        has_target = scenario.name in TARGETS
        trials = given.trials * (_TIMES_FOR_A_TARGET if has_target else 1)
        got = simulate(scenario, trials, given.seed)
        missed += missed_targets(scenario, got) if has_target else []
        low, high = interval(round(got.blocked * trials), trials)
        named = "" if scenario.candidate == scenario.published else f"{got.named:.1%}"
        print(
            f"| {scenario.name} | {got.blocked:.1%} ({100 * low:.1f} to {100 * high:.1f}) "
            f"| {named} | {got.warned:.1%} | {got.runs:.2f} |",
            flush=True,
        )

    print()
    for rule, tries in (("all must pass", 1), ("all must pass in three tries", 3)):
        blocked = 1 - prod(1 - (1 - rate) ** tries for (rate,) in USUAL)
        print(f'With nothing changed in 200 cases, "{rule}" blocks {blocked:.1%} (computed).')
    if tau:
        print("tau-bench's pass^k:", ", ".join(f"{k.rate:.3f}" for k in pass_k(Counter(tau))))
    else:
        print(f"tau-bench was left out: {given.data} is not there.")
    print(f"Missed: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
