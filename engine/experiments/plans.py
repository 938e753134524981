"""Defines a plan: a generator that yields a round of plays and is sent their observations.

A plan depends on nothing but the observations, so any worker can replay it to find the next round.
"""

from collections.abc import Generator, Iterable
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")

Changes = frozenset[int]
"""The changes that make a variant, by number: rules that are removed, or edits that are made."""

_FIRST_WIDTH, _WIDEST = 3, 32


class Play(NamedTuple):
    """Asks for one run of a case, which is given by its number, on a variant."""

    case: int
    changes: Changes
    judged: tuple[Changes, ...] = ()
    """For each of these groups of rules, a judge says whether the run kept them all."""
    proposes: bool = False
    """The run asks a model to write this case, and does not play it."""


class Observation(NamedTuple):
    status: Literal["passed", "failed", "errored"]
    """This is the verdict of the case's own checks."""
    run: str | None = None
    broken: tuple[int, ...] = ()
    """These are the places in `judged` of the groups that the run did not keep."""
    reply: str = ""
    """This is the model's answer to a play that proposes."""


Plan = Generator[list[Play], list[Observation], T]


def side_by_side(plans: Iterable[Plan[None]]) -> Plan[None]:
    """Run plans in shared rounds. Few start at first, so that later ones use what those found."""
    waiting, width = iter(plans), _FIRST_WIDTH
    going: list[tuple[Plan[None], list[Play]]] = []
    while True:
        while len(going) < width and (plan := next(waiting, None)):
            if plays := advance(plan, None):
                going.append((plan, plays))
        if not going:
            return
        seen = iter((yield [play for _, plays in going for play in plays]))
        moved = [(plan, advance(plan, [next(seen) for _ in plays])) for plan, plays in going]
        going, width = [each for each in moved if each[1]], min(_WIDEST, width + 2)


def advance(plan: Plan[None], seen: list[Observation] | None) -> list[Play]:
    """Return the plan's next round, which is empty once it has ended. Pass None to start it."""
    try:
        return next(plan) if seen is None else plan.send(seen)
    except StopIteration:
        return []
