"""Prints the differences between two Specs, two paths or two runs."""

import shutil
import textwrap
from itertools import zip_longest
from typing import Any
from uuid import UUID

from greenroom.cli.terminal import Style, say
from greenroom.errors import UsageError
from greenroom.text import escape_controls, one_line

_MARKS: dict[str, tuple[str, Style]] = {
    "same": (" ", "dim"),
    "removed": ("-", "red"),
    "added": ("+", "green"),
}
_MESSAGE_CHARACTERS = 2000
_LABEL = 10


def id_in(given: str) -> str:
    """Return the id that was given, alone or at the end of a page's URL."""
    try:
        return str(UUID(given.strip().partition("?")[0].rstrip("/").rpartition("/")[2]))
    except ValueError:
        raise UsageError(f'"{given}" is neither an id nor the address of a page.') from None


def say_spec_diff(diff: str) -> None:
    say(("The Spec changed:" if diff else "The Spec is the same.", "bold"))
    for line in diff.rstrip("\n").split("\n") if diff else ():
        say((line, "green" if line.startswith("+") else "red" if line.startswith("-") else "dim"))
    say()


def say_steps(steps: list[dict[str, str]]) -> None:
    for each in steps:
        mark, style = _MARKS[each["change"]]
        say((f"  {mark} {one_line(each['step'])}", style))


def say_conversations(diff: dict[str, Any]) -> None:
    """Print two conversations side by side, with `≠` between the rows that differ."""
    width = max(20, (shutil.get_terminal_size((120, 24)).columns - _LABEL - 5) // 2)
    say((f"  {'':<{_LABEL}}{'Before':<{width}}   After", "bold"))
    for line in diff["lines"]:
        label, changed = f"{line['turn']} {line['kind']}", line["changed"]
        sides = (_wrapped(line[side], width) for side in ("before", "after"))
        for left, right in zip_longest(*sides, fillvalue=""):
            say(
                (f"  {label:<{_LABEL}}", "dim"),
                (left.ljust(width), "red" if changed else "dim"),
                " ≠ " if changed else " | ",
                (right, "green" if changed else "dim"),
            )
            label = ""
    for check in diff["checks"]:
        was, now = (check[side] or "absent" for side in ("before", "after"))
        say(f"  {one_line(check['name'])}: {was} → {now}. {one_line(check['what_happened'], 500)}")


def _wrapped(pieces: list[dict[str, Any]] | None, width: int) -> list[str]:
    text = one_line("".join(piece["text"] for piece in pieces or ()), _MESSAGE_CHARACTERS)
    return textwrap.wrap(escape_controls(text), width)
