"""Defines the two errors: `Invalid` for bad input, and `RunError` for a run that must stop."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

OWN_ERROR = "Greenroom hit an error of its own. The server's log has the cause."


@dataclass(frozen=True)
class Problem:
    """One fault in what a user gave us. `field` is a dotted path, such as `tools.0.url`."""

    field: str
    message: str
    code: str = "invalid"
    rule: Annotated[SkipJsonSchema[str], Field(exclude=True)] = ""
    """This names the broken rule for our own pages. It is never sent, so `code` stays stable."""

    def under(self, prefix: str) -> "Problem":
        path = ".".join(part for part in (prefix, self.field) if part)
        return Problem(path, self.message, self.code, self.rule)

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class Invalid(Exception):
    """Input that was refused as a whole, with every fault found in it."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("; ".join(map(str, self.problems[:20])))

    @classmethod
    def at(cls, field: str, message: str, code: str = "invalid") -> Self:
        return cls([Problem(field, message, code)])

    def under(self, prefix: str) -> "Invalid":
        return Invalid(problem.under(prefix) for problem in self.problems)


class RunError(Exception):
    """A run cannot go on. The message is shown to users, so it says what to do next.

    `refusing_provider` names a provider whose refusal is permanent, as for a wrong key. The suite's
    other runs on that provider stop with the same reason. `code` names the cause for programs.
    """

    def __init__(
        self,
        message: str,
        *,
        ending: Literal["error", "budget"] = "error",
        refusing_provider: str | None = None,
        code: str | None = None,
    ) -> None:
        super().__init__(message)
        self.ending, self.code = ending, code
        self.refusing_provider = refusing_provider


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or nothing if none is close."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:100].lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""
