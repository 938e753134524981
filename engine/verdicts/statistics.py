"""Computes statistics of passes and failures. Errored runs are left out before this point."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import comb, erfc, sqrt
from typing import NamedTuple

_Z_95 = 1.959963984540054


class Passes(NamedTuple):
    passed: int
    runs: int


class PassK(NamedTuple):
    k: int
    rate: float
    cases: int


def interval(passed: int, runs: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a pass rate. With no runs, it is 0 to 1."""
    if not runs:
        return 0.0, 1.0
    scale = runs + _Z_95**2
    centre = (passed + _Z_95**2 / 2) / scale
    reach = _Z_95 * sqrt(passed * (runs - passed) / runs + _Z_95**2 / 4) / scale
    return centre - reach if passed else 0.0, centre + reach if passed < runs else 1.0


def pass_k(cases: Mapping[Passes, int]) -> list[PassK]:
    """Estimate for each k the chance that k runs of a case all pass, averaged over the cases.

    `cases` says how many had each outcome. C(passed, k) / C(runs, k) estimates the chance without
    bias, and needs k runs, so a case with fewer is left out at that k.
    """
    curve = []
    for k in range(1, max((each.runs for each in cases), default=0) + 1):
        enough = {each: count for each, count in cases.items() if each.runs >= k}
        total = sum(n * comb(each.passed, k) / comb(each.runs, k) for each, n in enough.items())
        curve.append(PassK(k, total / sum(enough.values()), sum(enough.values())))
    return curve


@lru_cache(maxsize=4096)
def chance_of_drop(before: Passes, after: Passes) -> float:
    """Return the chance that luck alone leaves `after` with so few passes.

    This is Fisher's exact test, one-sided.
    """
    passes = before.passed + after.passed
    ways = sum(
        comb(after.runs, few) * comb(before.runs, passes - few) for few in range(after.passed + 1)
    )
    return ways / comb(before.runs + after.runs, passes)


def chance_of_broad_drop(cases: Iterable[tuple[Passes, Passes]]) -> float:
    """Return the chance that luck alone explains the drop over many (before, after) pairs.

    This is the Cochran-Mantel-Haenszel test, one-sided, with a correction for continuity.
    """
    shortfall = variance = 0.0
    for before, after in cases:
        if before.runs and after.runs:
            runs = before.runs + after.runs
            rate = (before.passed + after.passed) / runs
            shortfall += after.runs * rate - after.passed
            variance += before.runs * after.runs * rate * (1 - rate) / (runs - 1)
    return erfc((shortfall - 0.5) / sqrt(2 * variance)) / 2 if variance else 1.0


def percentile(values: Sequence[int], percent: int) -> int:
    """Return a percentile, interpolated between the two nearest values and rounded."""
    ordered = sorted(values)
    place, rest = divmod((len(ordered) - 1) * percent, 100)
    step = ordered[place + 1] - ordered[place] if rest else 0
    return ordered[place] + round(step * rest / 100)
