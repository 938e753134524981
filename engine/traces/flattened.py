"""Reads lists that a dialect spreads over many attributes, such as `gen_ai.prompt.0.role`."""

from collections import defaultdict

from engine.traces.span import Attributes


def by_index(attributes: Attributes, prefix: str) -> dict[int, Attributes]:
    """Group the attributes `PREFIX.N.REST` by N, in order, each under its REST."""
    items: defaultdict[int, Attributes] = defaultdict(dict)
    opening = f"{prefix}."
    for key, value in attributes.items():
        if key.startswith(opening):
            index, _, rest = key[len(opening) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                items[int(index)][rest] = value
    return dict(sorted(items.items()))


def has_gaps(items: dict[int, Attributes]) -> bool:
    return bool(items) and max(items) >= len(items)
