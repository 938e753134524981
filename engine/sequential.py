"""The rule that decides whether a failure is a regression or luck.

A case that failed is run again on the candidate and on the reference, in rounds. Only those fresh
runs enter the test: the failure that singled the case out would bias it.

Fisher's test is conservative on so few runs, and that slack pays for looking after every round.
The tests add up every course that a case can take, to show that it does. Run them, and
`bench/verdicts.py`, after changing any constant here.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engine.statistics import Passes, chance_of_broad_drop, chance_of_drop

Outcome = Literal["regressed", "flaky", "already_failing", "undecided"]
BLOCKING: tuple[Outcome, ...] = ("regressed", "undecided")

# The most that a suite run risks calling any unchanged case regressed. Its failures share it.
RISK = 0.03
ROUND = 2
MOST_RUNS = 16
# From this many runs on, a gap of a quarter or less is not worth following.
_SMALL_GAPS_END_AT = 8
# "Never passed" blocks a new case, so it takes more than a few unlucky runs to say it.
_TRIES_FOR_A_NEW_CASE = 8
_ERRORS_BORNE = 4
_RISK_OF_A_WARNING = 0.05


class Tally(NamedTuple):
    """One side's fresh runs."""

    passed: int = 0
    failed: int = 0
    errored: int = 0

    @property
    def runs(self) -> int:
        """Those with a verdict."""
        return self.passed + self.failed

    @property
    def passes(self) -> Passes:
        return Passes(self.passed, self.runs)

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class More:
    """The runs that each side needs before the next look."""

    candidate: int
    reference: int


@dataclass(frozen=True)
class Decided:
    outcome: Outcome
    cut_short: bool = False
    """Undecided for want of runs, so that trying again may decide it."""


CUT_SHORT = Decided("undecided", cut_short=True)


def next_step(
    candidate: Tally,
    reference: Tally | None,
    *,
    examined: int,
    passed_before: bool = False,
    is_new: bool = False,
) -> More | Decided:
    """`examined` is the number of cases under this rule in the suite run.

    `passed_before` tells of a pass outside the fresh runs. `reference` is None for a case that
    cannot be played there, of which it can only be asked whether it ever passes.
    """
    passed = passed_before or candidate.passed > 0
    sides = [candidate] if reference is None else [candidate, reference]
    # A run that errored is made up for, so every look is at equal numbers and none is added.
    runs = max(ROUND, *(side.runs + -side.runs % ROUND for side in sides))
    if all(side.runs == runs for side in sides):
        if reference is not None:
            outcome = _look(candidate, reference, RISK / examined, passed)
        else:
            outcome = "flaky" if passed else "already_failing"
        if outcome and not (
            outcome == "already_failing" and is_new and runs < _TRIES_FOR_A_NEW_CASE
        ):
            return Decided(outcome)
        runs += ROUND
    if any(side.errored >= max(_ERRORS_BORNE, side.runs) for side in sides):
        return CUT_SHORT
    return More(runs - candidate.runs, 0 if reference is None else runs - reference.runs)


def _look(candidate: Tally, reference: Tally, level: float, passed: bool) -> Outcome | None:
    if chance_of_drop(reference.passes, candidate.passes) <= level:
        return "regressed"
    runs, gap = candidate.runs, reference.passed - candidate.passed
    if not passed and 2 * reference.passed > runs:
        # Stopping here would block, so every run that is allowed gets its say first.
        return "undecided" if runs >= MOST_RUNS else None
    at_worst = chance_of_drop(
        Passes(MOST_RUNS - reference.failed, MOST_RUNS), Passes(candidate.passed, MOST_RUNS)
    )
    if gap <= 0 or at_worst > level or (runs >= _SMALL_GAPS_END_AT and 4 * gap <= runs):
        return "flaky" if passed else "already_failing"
    return None


def is_broad_drop(cases: Iterable[tuple[Passes, Passes]]) -> bool:
    """Whether the cases' (before, after) pairs, taken together, fell by more than luck."""
    return chance_of_broad_drop(cases) <= _RISK_OF_A_WARNING
