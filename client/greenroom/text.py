"""Makes text from users and models safe to show."""

import re

# These characters start a terminal's escape sequences, or reorder or break a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# CI systems read commands in a job's output: `::name::` at the start of a line, and `##[` anywhere.
_CI_COMMAND = re.compile(r"^([^\S\n]*):(?=:)|##(?=(?:vso|teamcity)?\[)", re.MULTILINE)


def escape_controls(text: str) -> str:
    """Escape whatever a terminal or a CI system could read as a command.

    Line breaks and tabs stay.
    """
    spelled = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return _CI_COMMAND.sub(lambda found: f"{found[0]}\\", spelled)


def one_line(text: str, longest: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
