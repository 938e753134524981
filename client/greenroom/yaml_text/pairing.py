"""Tells which parts of two versions of some data are the same, or stand for each other."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any


def same(one: Any, other: Any) -> bool:
    """Compare two values. Unlike `==`, this tells `true` from 1."""
    return bool(one == other) and _canonical(one) == _canonical(other)


def pair_up(old: Sequence[Any], new: Sequence[Any]) -> list[int | None]:
    """Return each new item's index in the old list, or None if the item was added."""
    places: list[int | None] = [None] * len(new)
    free = dict(enumerate(old))
    for likeness in _LIKENESSES:
        waiting: dict[str | None, deque[int]] = defaultdict(deque)
        for place, item in free.items():
            waiting[likeness(item)].append(place)
        waiting.pop(None, None)
        for index, item in enumerate(new):
            if places[index] is None and (found := waiting.get(likeness(item))):
                places[index] = found[0]
                del free[found.popleft()]
    following = 0
    for index, item in enumerate(new):
        # A document with another title and another text is another document.
        if places[index] is None and following in free and not _field("title")(item):
            places[index] = following
            del free[following]
        if (taken := places[index]) is not None:
            following = taken + 1
    return places


def _canonical(data: Any) -> str:
    return json.dumps(data, sort_keys=True, default=lambda number: {"": number.word})


def _field(name: str) -> Callable[[Any], str | None]:
    return lambda item: str(item[name]) if isinstance(item, dict) and name in item else None


_LIKENESSES = (_canonical, *map(_field, ("name", "id", "title", "text")))
