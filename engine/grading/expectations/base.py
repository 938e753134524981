"""Defines an expectation: one key of `expect` with its value, checked against a `TurnSet`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from engine.errors import did_you_mean
from engine.grading.checks.base import Finding, SpecView
from engine.logs.run_log import Ending, SandboxLog, Turn
from engine.logs.steps import ToolCall
from engine.wording import listing, show

_SHOWN_CHARACTERS = 1_000


class SpecNames(Protocol):
    """What a Spec defines by name. `engine.linting.names` implements it.

    Each `check_` method yields what is wrong with one use of a name.
    """

    @property
    def spec(self) -> SpecView: ...
    def is_external(self, tool: str) -> bool: ...
    def check_tool(self, tool: str, calls: Iterable[dict[str, Any]] = ()) -> Iterator[str]: ...
    def check_sandbox(self) -> Iterator[str]: ...
    def check_ban(self, tool: str) -> Iterator[str]: ...
    def check_document(self, title: str) -> Iterator[str]: ...
    def check_guard(self, guard: str, action: str) -> Iterator[str]: ...
    def check_field(self, collection: str, field: str, wanted: Any) -> Iterator[str]: ...
    def check_value(self, wanted: Any) -> Iterator[str]: ...


@dataclass
class TurnSet:
    """The turns that an `expect` applies to: all that were played, or a single one."""

    turns: list[Turn]
    names: SpecNames
    ending: Ending | None
    who: str = "The run"
    expects_block: bool = False
    """The case says somewhere that a guard is to block a message."""
    sandbox: SandboxLog | None = None
    setup: Any = None
    """What the sandbox was started with."""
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
    def examine(self, scope: TurnSet) -> Finding:
        """Examine the turns. Raise `RunError` if the expectation cannot be decided."""

    def problems(self, names: SpecNames) -> Iterator[str]:
        """Yield the reasons why the expectation can never be met, or never fail, on this Spec."""
        return iter(())

    def tools(self) -> set[str]:
        """Return the tools that the expectation names."""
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
    """Make a failed finding that gives the causes first, and then what the run did not do."""
    return Finding(False, " ".join([*because, failure]), actual)
