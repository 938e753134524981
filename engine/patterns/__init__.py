"""Compiles all of users' regular expressions. RE2 never backtracks, so none hangs a worker."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Protocol, cast

import re2
from pydantic import AfterValidator

from engine import limits
from engine.schema.base import Text


class Match(Protocol):
    def span(self) -> tuple[int, int]: ...
    def group(self) -> str: ...


class Compiled(Protocol):
    programsize: int

    def search(self, text: str) -> Match | None: ...
    def fullmatch(self, text: str, pos: int = 0, endpos: int = ...) -> Match | None: ...
    def finditer(self, text: str) -> Iterator[Match]: ...


def compile(pattern: str, *, ignore_case: bool = False) -> Compiled:
    """Compile a user's pattern, or raise `ValueError` with a message for its author."""
    if len(pattern) > limits.PATTERN_LENGTH:
        raise ValueError(f"A pattern may have at most {limits.PATTERN_LENGTH:,} characters.")
    return compile_rewritten(pattern, ignore_case=ignore_case)


@lru_cache(maxsize=512)
def compile_rewritten(pattern: str, *, ignore_case: bool = False) -> Compiled:
    """Compile a pattern of any length, since rewriting makes one longer than its author's."""
    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_capture = True
    options.log_errors = False
    try:
        return cast(Compiled, re2.compile(pattern, options))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:200]
        raise ValueError(f"Not a valid regular expression ({cause}).{_advice(cause)}") from None


def matches_everything(pattern: Compiled) -> bool:
    """Say whether a pattern matches the empty text at the start, whatever comes next."""
    return all(pattern.fullmatch(text, 0, 0) for text in ("", "a", " ", "\n"))


def _advice(cause: str) -> str:
    if any(opening in cause for opening in ("(?=", "(?!", "(?<=", "(?<!")):
        return " RE2 has no look-ahead or look-behind. Use negate, or several checks."
    if cause.startswith("invalid escape sequence"):
        return r" RE2 has no back-references, and writes \uE9 as \x{E9} and \Z as \z."
    return ""


def _compiles(pattern: str) -> str:
    compile(pattern)
    return pattern


Pattern = Annotated[Text, AfterValidator(_compiles)]
