"""Decides whether a failure is a regression or bad luck.

A case that failed is run again on the candidate and on the reference, in rounds. Only those fresh
runs enter the test: the failure that singled the case out would bias it. The case is tested as a
whole and check by check, so that a check which fails on both sides cannot hide one that broke.

The reference's stored runs can excuse a failure, and so spare re-runs. They never enter the test,
so a regression always rests on fresh runs of both sides.

Fisher's test is conservative on so few runs, and that slack pays for looking after every round. The
tests add up every course that a case can take, to show that it does. Run them, and
`bench/verdicts.py`, after changing any constant here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from engine.verdicts.statistics import Passes, chance_of_broad_drop, chance_of_drop

Conclusion = Literal["regressed", "flaky", "already_failing", "undecided"]
BLOCKING: tuple[Conclusion, ...] = ("regressed", "undecided")

# The most that a suite run risks calling any unchanged case regressed. Its failures share it.
RISK = 0.03
ROUND = 2
MOST_RUNS = 16
# From this many runs on, a gap of a quarter or less is not worth following.
_SMALL_GAPS_END_AT = 8
# "Never passed" blocks a new case, so it takes more than a few unlucky runs to say it.
_TRIES_FOR_A_NEW_CASE = 8
# So many failures without a pass show that what passed at publishing has stopped passing.
FAILURES_OF_A_DECAY = 24
# So many stored runs show that a check wavers, or that it never passes.
_STORED_RUNS_NEEDED = 8
# Stored runs excuse nothing once the candidate's results are this unlikely beside them.
_UNLIKE_THE_STORED = 0.02
# While stored runs may excuse a case, its first re-runs are made one at a time.
_SINGLE_RUNS = 4
_ERRORS_BORNE = 4
_RISK_OF_A_WARNING = 0.05


class Tally(NamedTuple):
    """The counts of some runs of one side."""

    passed: int = 0
    failed: int = 0
    errored: int = 0

    @property
    def runs(self) -> int:
        """Count the runs that have a verdict."""
        return self.passed + self.failed

    @property
    def passes(self) -> Passes:
        return Passes(self.passed, self.runs)

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Observations:
    """The runs that were seen of a case, or of one of its checks, on both sides."""

    candidate: Tally = field(default_factory=Tally)
    reference: Tally = field(default_factory=Tally)
    first: Tally = field(default_factory=Tally)
    """These are the candidate's runs in the first pass, which singled the case out."""
    passed_when_published: bool = False
    stored: Tally = field(default_factory=Tally)
    """These are the reference's runs from before this suite run."""

    @property
    def ever_passed(self) -> bool:
        return self.first.passed > 0 or self.candidate.passed > 0

    @property
    def mostly_errored(self) -> bool:
        return any(side.errored > side.runs for side in (self.candidate, self.reference))

    @property
    def gap(self) -> int:
        return self.candidate.failed - self.reference.failed

    @property
    def chance_of_drop(self) -> float:
        return chance_of_drop(self.reference.passes, self.candidate.passes)


@dataclass(frozen=True)
class More:
    """The runs that each side needs before the next look."""

    candidate: int
    reference: int


@dataclass(frozen=True)
class Decided:
    outcome: Conclusion
    cut_short: bool = False
    """The case is undecided for a temporary reason, so trying again may decide it."""
    decayed: bool = False
    """It passed when the version was published, and now fails on both sides."""
    checks: tuple[str, ...] = ()
    """The checks that got worse."""


CUT_SHORT = Decided("undecided", cut_short=True)


def next_step(
    case: Observations,
    checks: Mapping[str, Observations],
    *,
    examined: int,
    is_new: bool = False,
    fits_reference: bool = True,
    stored_tries: int = 0,
) -> More | Decided:
    """Decide a case, or ask for more runs. `examined` counts the suite run's cases under this rule.

    Of a case that does not fit the reference, it can only be asked whether it ever passes.
    `stored_tries` counts the earlier runs of a new case on the candidate, all of which failed.
    """
    tries = _TRIES_FOR_A_NEW_CASE - stored_tries if is_new else 0
    if fits_reference and (step := _step_without_reference(case, checks, tries)):
        return step
    sides = [case.candidate, case.reference] if fits_reference else [case.candidate]
    # A run that errored is made up for, so every look is at equal numbers and none is added.
    runs = max(ROUND, *(side.runs + -side.runs % ROUND for side in sides))
    if all(side.runs == runs for side in sides):
        decided = _look(case, checks, RISK / examined) if fits_reference else _excused(case)
        if decided and not (decided.outcome == "already_failing" and runs < tries):
            return decided
        runs += ROUND
    if any(side.errored >= max(_ERRORS_BORNE, side.runs) for side in sides):
        return CUT_SHORT
    return More(runs - case.candidate.runs, runs - case.reference.runs if fits_reference else 0)


def _step_without_reference(
    case: Observations, checks: Mapping[str, Observations], tries: int
) -> More | Decided | None:
    """Take a step on the candidate alone, or return None if both sides must be run.

    The stored runs must explain the case and every check, so that none hides behind another.
    """
    tested = [case, *checks.values()]
    if any(case.reference) or not case.stored.runs or not all(map(_is_explained, tested)):
        return None
    runs = case.candidate.runs
    awaits_pass = any(each.stored.passed and not each.ever_passed for each in tested)
    if not awaits_pass and (case.ever_passed or runs >= tries):
        return _excused(case)
    return More(1 if runs < _SINGLE_RUNS else ROUND, 0) if runs < MOST_RUNS else None


def _is_explained(seen: Observations) -> bool:
    """Say whether the reference's stored runs account for each failure on the candidate."""
    own, stored = seen.first.plus(seen.candidate), seen.stored
    if own.errored:
        return False
    if not own.failed:
        return True
    if stored.runs < _STORED_RUNS_NEEDED or not stored.failed:
        return False
    if not stored.passed:
        return not seen.passed_when_published
    return chance_of_drop(stored.passes, own.passes) > _UNLIKE_THE_STORED


def _look(case: Observations, checks: Mapping[str, Observations], risk: float) -> Decided | None:
    """Decide a case on its runs so far, or return None if it needs more.

    The case as a whole takes half of the risk, and its checks share the other half.
    """
    runs = case.candidate.runs
    tests = [(case, risk)]
    if len(checks) > 1:
        tests = [(case, risk / 2), *((each, risk / 2 / len(checks)) for each in checks.values())]
    if runs <= MOST_RUNS and any(each.chance_of_drop <= level for each, level in tests):
        return Decided("regressed", checks=_worse(checks))
    if runs < MOST_RUNS and any(_is_worth_following(each, level, runs) for each, level in tests):
        return None

    tested = [each for each, _ in tests]
    # A run can fail on one check while another has no verdict, and so might have broken.
    if any(each.mostly_errored for each in tested[1:]):
        return CUT_SHORT if runs >= _ERRORS_BORNE else None
    if any(_passes_only_on_reference(each) for each in tested):
        return Decided("undecided", checks=_worse(checks))
    if lapsed := [each for each in tested if _has_lapsed(each)]:
        if not any(_has_decayed(each) for each in lapsed):
            return None
        names = tuple(name for name, each in checks.items() if _has_lapsed(each))
        return Decided("undecided", cut_short=True, decayed=True, checks=names)
    return _excused(case)


def _is_worth_following(seen: Observations, level: float, runs: int) -> bool:
    if _passes_only_on_reference(seen):
        return True  # Stopping here would block, so every run that is allowed gets its say first.
    if seen.gap <= 0 or (runs >= _SMALL_GAPS_END_AT and 4 * seen.gap <= runs):
        return False
    at_worst = chance_of_drop(
        Passes(MOST_RUNS - seen.reference.failed, MOST_RUNS),
        Passes(seen.candidate.passed, MOST_RUNS),
    )
    return at_worst <= level


def _passes_only_on_reference(seen: Observations) -> bool:
    only_failed = seen.candidate.failed > 0 and not seen.ever_passed
    return only_failed and seen.reference.passed > seen.reference.failed


def _has_lapsed(seen: Observations) -> bool:
    return seen.passed_when_published and not seen.ever_passed


def _has_decayed(seen: Observations) -> bool:
    """Say whether enough runs have failed to show that the case has stopped passing.

    The reference's failures count too, for as long as it has not passed either.
    """
    on_reference = 0 if seen.reference.passed else seen.reference.failed
    return seen.candidate.failed + on_reference >= FAILURES_OF_A_DECAY


def _excused(case: Observations) -> Decided:
    return Decided("flaky" if case.ever_passed else "already_failing")


def _worse(checks: Mapping[str, Observations]) -> tuple[str, ...]:
    """Name the checks whose own drop is unlikely to be luck, or else those that fell furthest."""
    widest = max([1, *(each.gap for each in checks.values())])
    plain = tuple(name for name, each in checks.items() if each.chance_of_drop <= RISK)
    return plain or tuple(name for name, each in checks.items() if each.gap == widest)


def is_broad_drop(cases: Iterable[tuple[Passes, Passes]]) -> bool:
    """Say whether the cases' (before, after) pairs, taken together, fell by more than luck."""
    return chance_of_broad_drop(cases) <= _RISK_OF_A_WARNING
