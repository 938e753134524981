"""Prints all output of the commands, so that no text can reach the terminal as an escape sequence.

Results go to standard output. Progress, warnings and errors go to standard error.
"""

import json
import os
import sys
from collections.abc import Sequence
from typing import Any, Literal, TextIO

from greenroom.text import escape_controls, one_line

Style = Literal["bold", "dim", "red", "green", "yellow"]
Part = str | tuple[str, Style]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


def say(*parts: Part) -> None:
    """Print a line of results: `say(("FAILED", "red"), " ", name)`."""
    _write(sys.stdout, parts)


def note(*parts: Part) -> None:
    _write(sys.stderr, parts)


def warn(message: str) -> None:
    note(("Warning: ", "yellow"), message)


def say_json(data: Any) -> None:
    # `#` occurs only inside strings, where escaping it keeps the meaning and stops CI from reading
    # a command.
    print(json.dumps(data, indent=2).replace("##", "#\\u0023"), flush=True)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[escape_controls(one_line(str(cell))) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for place, row in enumerate(cells):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        say(line if place else (line, "bold"))


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _write(stream: TextIO, parts: Sequence[Part]) -> None:
    if is_terminal(stream) and not os.environ.get("NO_COLOR"):
        line = "".join(
            escape_controls(part)
            if isinstance(part, str)
            else f"\x1b[{_CODES[part[1]]}m{escape_controls(part[0])}\x1b[0m"
            for part in parts
        )
    else:
        line = escape_controls(
            "".join(part if isinstance(part, str) else part[0] for part in parts)
        )
    print(line, file=stream, flush=True)
