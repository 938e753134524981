"""Decides whether a case that failed on an unchanged Spec has dropped, or is flaky.

Nothing but the past can be played against, so fresh re-runs are compared with the case's record:
its runs from before. The failure that singled the case out never enters the test. As in
`sequential`, the case is tested as a whole and check by check, and the slack of Fisher's test pays
for the few looks. Run `bench/nights.py` after changing any constant here.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from engine.verdicts.check_counts import CheckCounts, added
from engine.verdicts.sequential import FAILURES_OF_A_DECAY, Observations, Tally
from engine.verdicts.statistics import Passes, chance_of_broad_drop, chance_of_drop, interval

Outcome = Literal["dropped", "flaky", "already_failing", "undecided"]
Group = Literal["dropped", "undecided", "errored", "already_failing", "flaky"]
"""These are in the order in which they are shown."""
LABELS: dict[Group, str] = {
    "dropped": "Confirmed drop",
    "undecided": "Undecided",
    "errored": "Errored",
    "already_failing": "Already failing",
    "flaky": "Flaky",
}
BROAD_DROP = "The flaky cases together pass clearly less often than they did."

# The most that one firing risks calling any unchanged case dropped. Its failures share it.
RISK = 0.01
# The re-runs are looked at when there are so many.
LOOKS = (4, 8, 16, FAILURES_OF_A_DECAY)
# A record is made of this many results, the case's first or its latest.
RECORD_RESULTS = 50
# So many failures in a row, over several firings, show that even a flaky case has stopped passing.
LONG_STREAK = 48
# So many runs without a pass show that a case never passes.
_TRIES = 8
# A pass rate that is no further than this below the record's is not worth more runs.
_SMALL_GAP = 0.2
# What mostly passed and now passes no more often than this is never excused as flaky.
_HARDLY_EVER = 1 / 6
_ERRORS_BORNE = 4
_RISK_OF_A_BROAD_DROP = 0.0005


class Counts(NamedTuple):
    """Counts some runs of a case, as a whole and for each check."""

    passed: int = 0
    failed: int = 0
    errored: int = 0
    checks: CheckCounts = {}

    @property
    def tally(self) -> Tally:
        return Tally(self.passed, self.failed, self.errored)

    def tally_of(self, check: str) -> Tally:
        passed, failed = self.checks.get(check, (0, 0))
        return Tally(passed, failed, self.tally.runs - passed - failed)


class Found(NamedTuple):
    outcome: Outcome
    checks: tuple[str, ...] = ()
    """These checks dropped."""


def total(counts: Iterable[Counts]) -> Counts:
    passed = failed = errored = 0
    checks: CheckCounts = defaultdict(lambda: [0, 0])
    for each in counts:
        passed, failed, errored = passed + each.passed, failed + each.failed, errored + each.errored
        for name, (passes, failures) in each.checks.items():
            checks[name][0] += passes
            checks[name][1] += failures
    return Counts(passed, failed, errored, dict(checks))


def best_record(records: Iterable[Counts]) -> Counts:
    """Choose the record that is surest to have a high pass rate.

    Given the first results and the latest, a slow decline cannot become the norm, and a case that
    got better is held to that.
    """
    return max(records, key=lambda each: (interval(*each.tally.passes)[0], each.tally.runs))


def next_step(
    record: Counts,
    first: Counts,
    reruns: Counts,
    *,
    examined: int,
    is_known: bool = False,
    streak: int = 0,
) -> int | Found:
    """Decide a failed case, or return the number of re-runs that it needs first.

    `examined` counts the firing's failed cases. `is_known` says that an earlier firing confirmed a
    drop, and that the case has not passed since. `streak` counts its failed runs since its last
    pass, before this firing.
    """
    case = Observations(reruns.tally, record.tally, first.tally)
    checks = {
        name: Observations(reruns.tally_of(name), record.tally_of(name), first.tally_of(name))
        for name, (_, failed) in added(first.checks, reruns.checks).items()
        if failed
    }
    runs = case.candidate.runs
    if not runs and not any(each.reference.passed for each in (case, *checks.values())):
        if case.ever_passed:
            return Found("flaky")
        if case.reference.runs >= _TRIES:
            return Found("already_failing")
    was_passing = case.reference.passed >= max(1, case.reference.runs * _HARDLY_EVER)
    if runs in LOOKS and streak + runs >= LONG_STREAK and was_passing and not case.ever_passed:
        return Found("dropped", tuple(n for n, each in checks.items() if not each.ever_passed))
    if runs in LOOKS and (found := _look(case, checks, RISK / examined, is_known)):
        return found
    if reruns.errored >= max(_ERRORS_BORNE, runs):
        return Found("undecided")
    return next(look for look in LOOKS if look > runs) - runs


def _look(
    case: Observations, checks: Mapping[str, Observations], risk: float, is_known: bool
) -> Found | None:
    """Decide on the runs so far, or return None if more are needed."""
    runs, tested = case.candidate.runs, [case, *checks.values()]
    # A case of one failing check is one test, and not two.
    level = risk / len({(each.candidate.passes, each.reference.passes) for each in tested})

    def has_dropped(seen: Observations) -> bool:
        has_stopped = _has_lapsed(seen) and (is_known or seen.candidate.failed >= LOOKS[-1])
        return has_stopped or seen.chance_of_drop <= level

    if any(map(has_dropped, tested)):
        return Found("dropped", tuple(name for name, each in checks.items() if has_dropped(each)))
    if runs < LOOKS[-1] and any(_is_worth_following(each, level) for each in tested):
        return None
    if any(_has_lapsed(each) or _has_collapsed(each) for each in tested):
        return Found("undecided")  # Its record is too short, or a check often had no verdict.
    if case.ever_passed or case.reference.passed:
        return Found("flaky")
    return Found("already_failing") if runs + case.reference.runs >= _TRIES else None


def _has_lapsed(seen: Observations) -> bool:
    """Say whether something that passed at least half the time has not passed in this firing."""
    return seen.reference.passed >= max(1, seen.reference.failed) and not seen.ever_passed


def _has_collapsed(seen: Observations, share: float = _HARDLY_EVER) -> bool:
    """Say whether something that mostly passed now passes no more than this share of its runs."""
    now, before = seen.first.plus(seen.candidate), seen.reference
    return before.passed > before.failed and now.passed <= share * now.runs


def _is_worth_following(seen: Observations, level: float) -> bool:
    if _has_lapsed(seen) or _has_collapsed(seen, _HARDLY_EVER + _SMALL_GAP / 2):
        return True
    now, before = seen.candidate, seen.reference
    if not (now.runs and before.runs):
        return False
    gap = before.passed / before.runs - now.passed / now.runs
    at_worst = chance_of_drop(before.passes, Passes(now.passed, LOOKS[-1]))
    return gap > _SMALL_GAP and at_worst <= level


def is_broad_drop(cases: Sequence[tuple[Passes, Passes]]) -> bool:
    """Say whether the cases that seem flaky one by one fell by more than luck, taken together.

    Each pair is a case's record and its first round of re-runs, which no stopping rule has biased.
    The test is an approximation that needs several cases.
    """
    return len(cases) >= _TRIES and chance_of_broad_drop(cases) <= _RISK_OF_A_BROAD_DROP
