"""Puts other people's text into Markdown. Only inside code do GitHub and GitLab leave mentions,
issue numbers, links and images alone."""

import re

from engine.wording import clip

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def code(text: str, longest: int = 300) -> str:
    """Format text as one line of inline code. Do not use it in a table, whose bars split code."""
    line = _spelled(clip(" ".join(text.split()), longest)) or " "
    ticks = _ticks(line, 1)
    gap = " " if "`" in line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def code_block(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{_spelled(text)}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _spelled(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
