"""Which stored case each case of a file stands for."""

from collections.abc import Iterable, Sequence

from testcases.models import TestCase


def match_by_name(
    stored: Iterable[TestCase], wanted: Sequence[tuple[str, Sequence[str]]]
) -> list[TestCase | None]:
    """For each `(name, previous_names)`, its stored case, or None if it is new.

    A case's present name wins over another's previous one, and no stored case is matched twice.
    """
    free = {case.name: case for case in stored}
    matches = [free.pop(name, None) for name, _ in wanted]
    for place, (_, previous_names) in enumerate(wanted):
        if matches[place] is None:
            matches[place] = next((free.pop(old) for old in previous_names if old in free), None)
    return matches
