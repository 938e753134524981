"""Turns an exception in the user's code into a short reason, and shows its traceback once."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from greenroom.agents.loading import short_traceback

_TRACEBACKS_SHOWN = 5
REASON_LENGTH = 2000


class UserCodeFailed(Exception):
    """A sandbox or a check gave no answer, for the reason in the message."""


class FailureLog:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._shown: set[str] = set()

    def explain(self, who: str, failure: BaseException) -> str:
        reason = f"{type(failure).__name__}: {failure}".removesuffix(": ")[:REASON_LENGTH]
        if reason not in self._shown and len(self._shown) < _TRACEBACKS_SHOWN:
            self._shown.add(reason)
            self._notify(f"{who} failed.\n{short_traceback(failure)}")
        return reason

    @contextmanager
    def explained(self, who: str) -> Iterator[None]:
        """Raise `UserCodeFailed` in place of whatever the user's code raises."""
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as failure:
            raise UserCodeFailed(f"{who} raised {self.explain(who, failure)}") from None
