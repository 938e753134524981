"""A check is a name plus arguments. It examines a Subject and reports a Finding."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from engine.errors import RunError
from engine.logs.run_log import EvaluationResult, RunLog, Turn
from engine.logs.steps import Step
from engine.schema.base import Label, Strict

if TYPE_CHECKING:
    from engine.model.calls import Calls
    from engine.schema.case import Case
    from engine.schema.spec import Role, Spec

Stage = Literal["input", "output"]
Span = tuple[int, int]


@dataclass(frozen=True)
class Subject:
    """What a check is about: a played run or, for a guard, one text in the conversation so far."""

    log: RunLog
    texts: list[str]
    """The replies that were not given as history, or the guard's one text."""
    spec: "Spec"
    calls: "Calls"
    stage: Stage | None = None
    """Set for a guard."""
    case: "Case | None" = None
    """Set when a test run is graded."""
    baseline: dict[str, Any] | None = None


@dataclass(frozen=True)
class Finding:
    """Whether a check holds, before negation. The words must be true under either sign."""

    holds: bool
    what_happened: str
    actual: str | None = None
    score: float | None = None
    warning: str | None = None


class Check(Strict):
    type: str
    name: Label | None = None
    negate: bool = False
    """Swaps passed and failed. An error stays an error."""

    role: ClassVar["Role | None"] = None
    """The model that the check calls."""
    needs_case: ClassVar[bool] = False
    """It speaks of a case, so it has nothing to say of a production turn."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The kinds of guard in which the check can decide."""
        return ("input", "output")

    @abstractmethod
    def expected(self, subject: Subject) -> str:
        """What must be true for the check to pass, with `negate` taken into account."""

    @abstractmethod
    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        """Raises RunError if it cannot decide. Model calls are logged in `steps`."""

    def spans(self, text: str) -> Iterator[Span]:
        """Where in a text the check matches, for guards that redact."""
        return iter(())

    def summary(self, result: EvaluationResult) -> str:
        """The run's reason, if this check is the first to fail."""
        return f"{self.name}: {result.what_happened}" if self.name else result.what_happened


def require_all_calls_known(turns: list[Turn]) -> None:
    """For a finding that one more tool call could overturn."""
    if any(turn.calls_unreported for turn in turns):
        raise RunError(
            "The agent did not report its tool calls. "
            "It must give tool_calls_made with each reply, as [] if it made none."
        )
