"""Defines the errors that the client raises.

Each has the exit code that the command line gives it.
"""

from collections.abc import Sequence
from typing import NamedTuple

PASSED, FAILED, WRONG_USAGE, NO_VERDICT = range(4)

_PROBLEMS_SHOWN = 50


class GreenroomError(Exception):
    exit_code = NO_VERDICT


class UsageError(GreenroomError):
    """An argument, a setting or a file is wrong."""

    exit_code = WRONG_USAGE


class NoVerdict(GreenroomError):
    """The server cannot be reached, no worker is running, or the time ran out."""


class NotPublished(GreenroomError):
    """The gate is closed, or the draft is no longer the one to publish."""

    exit_code = FAILED


class Problem(NamedTuple):
    code: str
    detail: str
    attr: str | None = None
    """The field at fault, as a dotted path."""

    def __str__(self) -> str:
        is_at_fault = self.attr and self.code != "nothing_selected"
        return f"{self.attr}: {self.detail}" if is_at_fault else self.detail


class ApiError(GreenroomError):
    """The server refused a request."""

    def __init__(self, status: int, problems: Sequence[Problem]) -> None:
        super().__init__(listed([str(problem) for problem in problems]))
        self.status = status
        self.problems = list(problems)
        self.code = problems[0].code
        is_undecided = status >= 500 or status == 429 or self.code == "nothing_selected"
        self.exit_code = NO_VERDICT if is_undecided else WRONG_USAGE


def listed(lines: Sequence[str]) -> str:
    more = len(lines) - _PROBLEMS_SHOWN
    return "\n".join([*lines[:_PROBLEMS_SHOWN], *([f"And {more:,} more."] if more > 0 else [])])
