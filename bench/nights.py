"""Simulates a nightly schedule, and counts how often its alert is right.

    python bench/nights.py [--histories 100] [--seed 1]

Dice stand in for the model. Every decision is taken by `engine.verdicts.drops`, as in a worker. A
history begins with publishing, for which each case is run until it passes. It exits with 1 if a
target is missed.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench.verdicts import ERRATIC, JUDGED, STEADY, USUAL, Rates, play
from engine.verdicts import drops
from engine.verdicts.drops import LOOKS, RECORD_RESULTS, Counts, Found
from engine.verdicts.statistics import Passes

QUIET_NIGHTS = 60
NIGHTS_AFTER = 14
MOST_FALSE_ALERTS, LEAST_BREAKS_CONFIRMED = 0.015, 0.99


class Night(NamedTuple):
    dropped: set[int]
    undecided: set[int]
    is_broad: bool
    extra_runs: int


@dataclass
class History:
    """Holds what the database would hold about one case."""

    results: list[Counts | None] = field(default_factory=list)
    """A failure that was not excused is None."""
    dropped_from: Counts | None = None
    is_known: bool = False
    streak: int = 0

    @property
    def record(self) -> Counts:
        last_pass = max(n for n, each in enumerate(self.results) if each and each.passed)
        until_then = self.results[: last_pass + 1]
        ends = until_then[:RECORD_RESULTS], until_then[-RECORD_RESULTS:]
        records = [drops.total(filter(None, end)) for end in ends]
        return drops.best_record(filter(None, [*records, self.dropped_from]))


def played(dice: Random, rates: Rates, times: int = 1) -> Counts:
    runs = [play(dice, rates) for _ in range(times)]
    passes = [sum(each) for each in zip(*(run.checks for run in runs), strict=True)]
    passed = sum(run.passed for run in runs)
    return Counts(passed, times - passed, 0, {str(n): [p, times - p] for n, p in enumerate(passes)})


class Schedule:
    def __init__(self, dice: Random, cases: Sequence[Rates]) -> None:
        self._dice, self._cases = dice, [History() for _ in cases]
        self._pass = played(dice, (1,) * len(cases[0]))
        for history, rates in zip(self._cases, cases, strict=True):
            while (run := played(dice, rates)).failed:
                history.results.append(run)
            history.results.append(run)

    def night(self, cases: Sequence[Rates]) -> Night:
        failed = {}
        for place, (history, rates) in enumerate(zip(self._cases, cases, strict=True)):
            if self._dice.random() < prod(rates):
                history.results.append(self._pass)
                history.is_known, history.streak = False, 0
                continue
            while (first := played(self._dice, rates)).passed:
                pass
            failed[place] = first
        dropped, undecided, extra = set(), set(), 0
        pairs: list[tuple[Passes, Passes]] = []
        for place, first in failed.items():
            history = self._cases[place]
            record, rounds = history.record, list[Counts]()
            while not isinstance(
                step := drops.next_step(
                    record,
                    first,
                    drops.total(rounds),
                    examined=len(failed),
                    is_known=history.is_known,
                    streak=history.streak,
                ),
                Found,
            ):
                rounds.append(played(self._dice, cases[place], step))
                extra += step
            for each in (first, *rounds):
                history.streak = 0 if each.passed else history.streak + each.failed
            if step.outcome == "undecided":
                history.results.append(None)
                undecided.add(place)
                continue
            history.is_known = step.outcome == "dropped"
            history.dropped_from = record if history.is_known else None
            history.results.append(None if history.is_known else first)
            if history.is_known:
                dropped.add(place)
            elif step.outcome == "flaky" and rounds and rounds[0].tally.runs == LOOKS[0]:
                pairs.append((record.tally.passes, rounds[0].tally.passes))
        return Night(dropped, undecided, drops.is_broad_drop(pairs), extra)


def quiet_nights(dice: Random, cases: Sequence[Rates], histories: int) -> list[Night]:
    schedules = (Schedule(dice, cases) for _ in range(histories))
    return [each.night(cases) for each in schedules for _ in range(QUIET_NIGHTS)]


def breaks() -> Iterator[tuple[str, Sequence[Rates], Sequence[Rates], int]]:
    """Yield a name, the cases before and after the change, and the quiet nights before it."""
    erratic = USUAL.index((ERRATIC,))
    for quiet in (0, 14):
        for place, after in ((0, 0), (0, 0.1), (0, 0.5), (erratic, 0)):
            changed = [(after,) if n == place else rates for n, rates in enumerate(USUAL)]
            name = f"one case falls from {100 * USUAL[place][0]:g}% to {after:.0%}"
            yield name, USUAL, changed, quiet
        hidden = [(0, *JUDGED[0][1:]), *JUDGED[1:]]
        yield "a hard check falls to 0% beside a 40% judge", JUDGED, hidden, quiet
        yield "all fall 20 points", USUAL, [(rate - 0.2,) for (rate,) in USUAL], quiet


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    dice, missed = Random(given.seed), []

    print("| Nothing changes | Nights with a false drop | With one undecided | Runs per case |")
    print("|---|---|---|---|")
    for name, cases in (("200 cases", USUAL), ("200 cases of 3 checks", JUDGED)):
        nights = quiet_nights(dice, cases, given.histories)
        false = fmean(bool(night.dropped or night.is_broad) for night in nights)
        undecided = fmean(bool(night.undecided) for night in nights)
        runs = 1 + fmean(night.extra_runs for night in nights) / len(cases)
        print(f"| {name} | {false:.2%} | {undecided:.2%} | {runs:.2f} |", flush=True)
        missed += [name] * (false > MOST_FALSE_ALERTS)

    print(
        "\n| Change | Nights before | Confirmed at once | Or undecided | Within 14 | On the 14th |"
    )
    print("|---|---|---|---|---|---|")
    for name, before, after, quiet in breaks():
        changed = {n for n, rates in enumerate(before) if rates != after[n]}
        seen = []
        for _ in range(given.histories):
            schedule = Schedule(dice, before)
            for _ in range(quiet):
                schedule.night(before)
            later = [schedule.night(after) for _ in range(NIGHTS_AFTER)]
            told = [bool(n.dropped & changed) or (n.is_broad and len(changed) > 1) for n in later]
            seen.append(
                (told[0], told[0] or bool(later[0].undecided & changed), any(told), told[-1])
            )
        shares = [sum(column) / len(seen) for column in zip(*seen, strict=True)]
        print(f"| {name} | {quiet} | {' | '.join(f'{s:.0%}' for s in shares)} |", flush=True)
        is_total = (before[0], after[0]) == ((STEADY,), (0,))
        missed += [name] * (is_total and min(shares) < LEAST_BREAKS_CONFIRMED)
    print(f"\nMissed: {'; '.join(missed)}." if missed else "\nEvery target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
