"""Finds which of many changes break a case, when any single run may mislead."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from engine.experiments.plans import Changes, Observation, Plan, Play
from engine.verdicts.statistics import Passes, chance_of_drop

# The search assumes these pass rates. They only steer it: `confirm` decides on fresh runs.
_PASSES_WHEN_SOUND, _PASSES_WHEN_BROKEN = 0.85, 0.07
_SURE_ENOUGH = 0.85
_TRIES_AFTER_AN_ERROR = 3
# Confirming looks at the runs on each side after this many, and stops as soon as it can.
_LOOKS = (2, 5, 8, 12, 18)
LUCK = 0.004
_PROMISING = 0.3


class NoEvidence(Exception):
    """Runs errored or ran out, so the question that they were to answer stays open."""


class Confirmation(NamedTuple):
    is_confirmed: bool
    sound: Passes
    broken: Passes
    failing_run: str | None


def observe(plays: Sequence[Play]) -> Plan[list[Observation]]:
    """Get a verdict for each play, and play again those that error."""
    verdicts: dict[int, Observation] = {}
    for _ in range(_TRIES_AFTER_AN_ERROR):
        missing = [at for at in range(len(plays)) if at not in verdicts]
        seen = yield [plays[at] for at in missing]
        verdicts |= {at: o for at, o in zip(missing, seen, strict=True) if o.status != "errored"}
        if len(verdicts) == len(plays):
            return [verdicts[at] for at in range(len(plays))]
    raise NoEvidence


def passes(case: int, changes: Changes, *, within: int = 1) -> Plan[bool]:
    """Say whether the case passes on the variant, in at most `within` runs."""
    for _ in range(within):
        [seen] = yield from observe([Play(case, changes)])
        if seen.status == "passed":
            return True
    return False


def first_breaking(case: int, changes: Sequence[int], fixed: Changes = frozenset()) -> Plan[int]:
    """Find the place of the change at which the case breaks, as `changes` are made in order.

    This is a binary search that keeps a chance for each place, so a misleading run only delays it.
    A variant that cannot be played is stepped around.
    """
    chances = [1 / len(changes)] * len(changes)
    usable = list(range(len(changes) - 1))
    for _ in range(4 * len(changes).bit_length() + 4):
        if max(chances) >= _SURE_ENOUGH or not usable:
            break
        up_to = list(accumulate(chances))
        place = min((abs(up_to[at] - 0.5), at) for at in usable)[1]
        [seen] = yield [Play(case, fixed.union(changes[: place + 1]))]
        if seen.status == "errored":
            usable.remove(place)
            continue
        for at in range(len(changes)):
            rate = _PASSES_WHEN_BROKEN if at <= place else _PASSES_WHEN_SOUND
            chances[at] *= rate if seen.status == "passed" else 1 - rate
        total = sum(chances)
        chances = [chance / total for chance in chances]
    return chances.index(max(chances))


def confirm(
    case: int, sound: Changes, broken: Changes, luck: float = LUCK, *, min_pass_rate: float = 1
) -> Plan[Confirmation]:
    """Say whether fresh runs pass less often on `broken` than luck explains and the case allows."""
    good: list[Observation] = []
    bad: list[Observation] = []
    for runs in _LOOKS:
        more = runs - len(good)
        seen = yield from observe([Play(case, sound)] * more + [Play(case, broken)] * more)
        good, bad = good + seen[:more], bad + seen[more:]
        before, after = _passes_in(good), _passes_in(bad)
        chance = chance_of_drop(before, after)
        is_hopeful = after.passed < before.passed if runs == _LOOKS[0] else chance < _PROMISING
        is_confirmed = chance <= luck and after.passed / after.runs < min_pass_rate
        if is_confirmed or not is_hopeful:
            break
    failing = next((each.run for each in bad if each.status == "failed"), None)
    return Confirmation(is_confirmed, before, after, failing)


def _passes_in(seen: list[Observation]) -> Passes:
    return Passes(sum(each.status == "passed" for each in seen), len(seen))
