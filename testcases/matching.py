"""Matches the cases of a file to the stored cases."""

from collections.abc import Iterable, Sequence

from testcases.models import TestCase


def match_by_name(
    stored: Iterable[TestCase], wanted: Sequence[tuple[str, Sequence[str]]]
) -> list[TestCase | None]:
    """Return the stored case for each `(name, previous_names)`, or None if the case is new.

    A case's present name wins over another's previous one, and no stored case is matched twice.
    """
    free = {case.name: case for case in stored}
    matches = [free.pop(name, None) for name, _ in wanted]
    for place, (_, previous_names) in enumerate(wanted):
        if matches[place] is None:
            matches[place] = next((free.pop(old) for old in previous_names if old in free), None)
    return matches
