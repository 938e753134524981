"""An expectation is one key of `expect` with its value. It is checked against a Scope."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from engine.errors import did_you_mean
from engine.grading.checks.base import Finding
from engine.logs.run_log import Ending, Turn
from engine.logs.steps import ToolCall
from engine.wording import listing, show

if TYPE_CHECKING:
    from engine.linting.names import Names

_SHOWN_CHARACTERS = 1_000


@dataclass
class Scope:
    """The played turns that an `expect` speaks of: all of them, or one."""

    turns: list[Turn]
    names: "Names"
    ending: Ending | None
    who: str = "The run"
    expects_block: bool = False
    """The case says somewhere that a guard is to block a message."""
    accounted_for: set[int] = field(default_factory=set)
    """The `id()` of each tool call that met an expectation."""

    @property
    def last(self) -> Turn:
        return self.turns[-1] if self.turns else Turn()

    def calls(self, tool: str | None = None) -> list[ToolCall]:
        steps = (step for turn in self.turns for step in turn.steps)
        return [s for s in steps if isinstance(s, ToolCall) and tool in (None, s.tool)]


class Expectation(ABC):
    """A subclass raises ValueError from `__init__` if the value has the wrong shape."""

    def __init__(self, key: str, value: Any) -> None:
        self.key = key
        self.value = value

    @abstractmethod
    def examine(self, scope: Scope) -> Finding:
        """Raises RunError if it cannot decide."""

    def problems(self, names: "Names") -> Iterator[str]:
        """Why it can never be met, or never fail, on this Spec."""
        return iter(())

    def tools(self) -> set[str]:
        """The tools that it is about."""
        return set()

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else show(self.value, _SHOWN_CHARACTERS)
        return f"{self.key}: {value}"


def one_of(value: Any, words: Sequence[str], *other_forms: str) -> str:
    if isinstance(value, str) and value in words:
        return value
    hint = did_you_mean(value, words) if isinstance(value, str) else ""
    raise ValueError(f"Must be {listing([*words, *other_forms], 'or')}.{hint}")


def unmet(because: list[str], failure: str, actual: str) -> Finding:
    """The cause comes first, then what the run failed to do."""
    return Finding(False, " ".join([*because, failure]), actual)
