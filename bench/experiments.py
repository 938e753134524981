"""Simulates the experiments `rules` and `blame`, and counts how often they are right.

    python -m bench.experiments [--trials 200] [--seed 1]

Dice stand in for the model and the judge. Every decision is taken by `engine.experiments`, as in a
worker. It exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable
from random import Random
from statistics import mean
from typing import NamedTuple

from engine.experiments.blame import BlameSearch
from engine.experiments.plans import Observation, Plan, Play, advance
from engine.experiments.rules import RuleSearch

USUAL_RATES = [0.995] * 170 + [0.9] * 20 + [0.6] * 10
RULES, PROTECTED, UNCHECKED, EDITS = 40, 30, 3, 16
# A broken case still passes this often, and the judge is wrong this often.
BROKEN, JUDGE_ERRS = 0.02, 0.02


class Figures(NamedTuple):
    """Holds the shares of right and wrong findings, and the runs that one experiment took."""

    right: float
    wrong: float
    runs: float
    most_runs: int


def play_out(plan: Plan[None], observe: Callable[[Play], Observation]) -> int:
    runs, plays = 0, advance(plan, None)
    while plays:
        runs += len(plays)
        plays = advance(plan, [observe(play) for play in plays])
    return runs


def rules_trial(dice: Random, *, shared: bool) -> tuple[float, float, int]:
    """One to three cases need each protected rule. With `shared`, every case needs the first."""
    rates = dice.sample(USUAL_RATES, len(USUAL_RATES))
    order = dice.sample(range(RULES), RULES)
    protected, unchecked = set(order[:PROTECTED]), order[PROTECTED : PROTECTED + UNCHECKED]
    needs = [{order[0]} if shared else set() for _ in rates]
    shows: list[set[int]] = [set() for _ in rates]
    for rule in order[: PROTECTED + UNCHECKED]:
        for case in dice.sample(range(len(rates)), dice.randint(1, 3)):
            (shows if rule in unchecked else needs)[case].add(rule)

    def observe(play: Play) -> Observation:
        rate = BROKEN if needs[play.case] & play.changes else rates[play.case]
        broken = tuple(
            place
            for place, rules in enumerate(play.judged)
            if bool(rules & shows[play.case] & play.changes) != (dice.random() < JUDGE_ERRS)
        )
        return Observation("passed" if dice.random() < rate else "failed", None, broken)

    search = RuleSearch(cases=len(rates), rules=RULES)
    runs = play_out(search.plan(), observe)
    found = {rule for rule in range(RULES) if search.outcome(rule) == "protected"}
    return len(found & protected) / PROTECTED, len(found - protected) / (RULES - PROTECTED), runs


def blame_trial(dice: Random, *, size: int) -> tuple[float, float, int]:
    """A case of the usual suite breaks once `size` edits, of 16, have all been made."""
    rate, culprits = dice.choice(USUAL_RATES), frozenset(dice.sample(range(EDITS), size))

    def observe(play: Play) -> Observation:
        is_passed = dice.random() < (BROKEN if culprits <= play.changes else rate)
        return Observation("passed" if is_passed else "failed")

    search = BlameSearch(cases=1, edits=EDITS)
    runs = play_out(search.plan(), observe)
    named = search.blamed[0].edits if search.blamed else frozenset()
    return named == culprits, bool(named - culprits), runs


def measure(trial: Callable[[Random], tuple[float, float, int]], trials: int, seed: int) -> Figures:
    dice = Random(seed)
    right, wrong, runs = zip(*(trial(dice) for _ in range(trials)), strict=True)
    return Figures(mean(right), mean(wrong), mean(runs), max(runs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials, seed = options.trials, options.seed
    rules = measure(lambda dice: rules_trial(dice, shared=False), trials, seed)
    blame = measure(lambda dice: blame_trial(dice, size=1), 20 * trials, seed)
    rows = {
        "rules": rules,
        "rules, every case needs one": measure(lambda d: rules_trial(d, shared=True), trials, seed),
        "blame, one edit": blame,
        "blame, a pair": measure(lambda dice: blame_trial(dice, size=2), 20 * trials, seed),
    }
    for name, each in rows.items():
        runs = f"{each.runs:,.1f} runs, {each.most_runs:,} at most"
        print(f"{name:30} {each.right:6.1%} right {each.wrong:6.2%} wrong  {runs}")
    is_accurate = all(each.right >= 0.95 and each.wrong <= 0.01 for each in (rules, blame))
    return 0 if is_accurate and rules.most_runs <= 1600 and blame.runs <= 40 else 1


if __name__ == "__main__":
    sys.exit(main())
