"""Defines what all checks share: each examines a `Subject` and returns a `Finding`."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeVar

from engine.comparison.normalization import Span
from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.logs.run_log import EvaluationResult, RunLog, Turn
from engine.logs.steps import Step
from engine.messages import Message
from engine.schema.base import Label, Strict
from engine.schema.tools import Tool
from engine.targets.kinds import TargetKind

Stage = Literal["input", "output"]
T = TypeVar("T")


class SpecView(Protocol):
    """What a check may read of a Spec. A Spec holds checks, so they cannot import it."""

    @property
    def model(self) -> str | None: ...
    @property
    def target(self) -> TargetKind: ...
    @property
    def tools(self) -> Sequence[Tool]: ...
    @property
    def variables(self) -> Mapping[str, str]: ...
    @property
    def checks_revision(self) -> str | None: ...


class Services(Protocol):
    """What a check may call: the Spec's judge and embeddings, and the run's environment."""

    @property
    def environment(self) -> RunEnvironment: ...

    async def ask_judge(
        self,
        messages: list[Message],
        steps: list[Step],
        *,
        schema: dict[str, Any],
        read: Callable[[dict[str, Any] | None, str], T | None],
    ) -> T:
        """Ask for a JSON object until `read` accepts one, and log each call in `steps`."""

    async def embed(self, texts: list[str], steps: list[Step]) -> list[list[float]]:
        """Return a vector for each text, and log each call in `steps`."""


@dataclass(frozen=True)
class Subject:
    """What a check examines: a played run or, for a guard, one text of a conversation."""

    log: RunLog
    texts: list[str]
    """The replies that were not given as history, or the guard's one text."""
    spec: SpecView
    services: Services
    stage: Stage | None = None
    """The stage of the guard that asks, or None when a run is graded."""
    is_test: bool = False
    """The run is a case's, so its messages are not a real user's."""
    baseline: dict[str, Any] | None = None


@dataclass(frozen=True)
class Finding:
    """Says whether a check holds, before `negate` is applied.

    Its wording must read correctly whether or not the check is negated.
    """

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

    role: ClassVar[Literal["judge", "embeddings"] | None] = None
    """The role of the model that the check calls, if it calls one."""
    needs_case: ClassVar[bool] = False
    """The check needs a case or the user's attached process, so production turns skip it."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        """List the stages of guard in which the check can be used."""
        return ("input", "output")

    @abstractmethod
    def expected(self, subject: Subject) -> str:
        """Say what must be true for the check to pass, with `negate` taken into account."""

    @abstractmethod
    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        """Examine the subject, and log any model call in `steps`.

        Raise `RunError` if the check cannot decide.
        """

    def spans(self, text: str) -> Iterator[Span]:
        """Yield the parts of a text that the check matches, which a guard can redact."""
        return iter(())

    def summary(self, result: EvaluationResult) -> str:
        """Word the run's reason for failing, for when this check is the first to fail."""
        return f"{self.name}: {result.what_happened}" if self.name else result.what_happened


def require_all_calls_known(turns: list[Turn]) -> None:
    """Raise `RunError` if an agent may have made a tool call that it did not report."""
    if any(turn.calls_unreported for turn in turns):
        raise RunError(
            "The agent did not report its tool calls. "
            "It must give tool_calls_made with each reply, as [] if it made none. "
            "With agent.request, that list is read from the path in agent.tool_calls."
        )
