"""Says which differences between variants are more than luck."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from engine.verdicts.statistics import Passes, chance_of_broad_drop, interval

# This is the chance that a whole matrix of equal variants shows any difference.
_LUCK = 0.05


@dataclass(frozen=True)
class Difference:
    better: str
    worse: str
    chance: float
    """This is the chance that luck alone gives so large a difference between these two."""
    more_than_luck: bool
    statement: str


def shared_cases(variants: Mapping[str, Mapping[str, Passes]]) -> set[str]:
    """List the cases that have a verdict on each variant that has any.

    Rates on other cases would favour a variant that errors on the hard ones.
    """
    judged = [{case for case, each in cases.items() if each.runs} for cases in variants.values()]
    return set.intersection(*filter(None, judged)) if any(judged) else set()


def pass_rate(cases: Sequence[Passes], repeats: Sequence[int]) -> tuple[float, tuple[float, float]]:
    """Return the rate and its interval. A case keeps its weight if some of its repeats errored."""
    passed = sum(n * each.passed / each.runs for each, n in zip(cases, repeats, strict=True))
    rate, runs = passed / sum(repeats), sum(each.runs for each in cases)
    low, high = interval(round(rate * runs), runs)
    return rate, (min(low, rate), max(high, rate))


def differences(variants: Mapping[str, Mapping[str, Passes]]) -> list[Difference]:
    """Compare each two variants case by case, on the cases where both have a verdict.

    Holm's rule keeps many comparisons from making a finding out of noise.
    """
    compared = []
    for one, other in combinations(variants, 2):
        both = [(a, variants[other].get(case)) for case, a in variants[one].items() if a.runs]
        pairs = [(a, b) for a, b in both if b and b.runs]
        if sum(a.passed / a.runs - b.passed / b.runs for a, b in pairs) < 0:
            one, other, pairs = other, one, [(b, a) for a, b in pairs]
        compared.append((min(1.0, 2 * chance_of_broad_drop(pairs)), one, other, bool(pairs)))
    found, holds = [], True
    for rank, (chance, better, worse, has_cases) in enumerate(sorted(compared)):
        holds = holds and chance <= _LUCK / (len(compared) - rank)
        if holds:
            statement = f"{better} passes more often than {worse}, by more than luck explains."
        elif has_cases:
            statement = f"Luck alone could explain any difference between {better} and {worse}."
        else:
            statement = f"No case has a verdict on both {better} and {worse}."
        found.append(Difference(better, worse, chance, holds, statement))
    return found
