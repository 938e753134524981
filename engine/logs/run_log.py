"""Defines the run log: what was said and done in a run, and what the checks found."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field

from engine.logs.steps import Logged, ModelCall, Step, ToolCall
from engine.money import Money
from engine.schema.content import Part

Status = Literal["queued", "running", "passed", "failed", "errored", "cancelled"]
Ending = Literal[
    "completed",
    "gave_up",
    "turn_limit",
    "step_limit",
    "waiting",
    "no_reply",
    "budget",
    "error",
    "cancelled",
]
Decision = Literal["accept", "replace", "regenerate"]

# A run that ends in one of these ways fails, unless its case expects that ending.
FAILING_ENDINGS = ("step_limit", "waiting", "no_reply")
CHECKS_NOTHING = "The case checks nothing, so it passes whenever it completes."


class GuardAction(Logged):
    name: str
    action: Literal["block", "redact", "replace", "regenerate"]


class Turn(Logged):
    content: list[Part] = Field(default_factory=list)
    """The user's message."""
    redacted: list[Part] | None = None
    """The message as the model got it, if a guard redacted it."""
    simulated: bool = False
    """The simulated user wrote the message."""
    given: bool = False
    """The reply was given as history. Checks do not read it."""
    reply: str | None = None
    """What the user saw. After a broken stream, the text so far."""
    final_action: Literal["answered", "blocked"] | None = None
    """How the turn ended, or null if it did not finish."""
    guards: list[GuardAction] = Field(default_factory=list)
    """The guards that acted, in order."""
    candidates: list[str] = Field(default_factory=list)
    """Each attempt at a reply, before the output guards."""
    decisions: list[Decision] = Field(default_factory=list)
    """The decision on each of `candidates`."""
    agent_tools: list[str] | None = None
    """The names of all of an attached agent's tools, if its connector can list them."""
    steps: list[Step] = Field(default_factory=list)

    @property
    def asides(self) -> list[str]:
        return [step.aside for step in self.steps if isinstance(step, ModelCall) and step.aside]

    @property
    def calls_unreported(self) -> bool:
        return any(isinstance(step, ModelCall) and step.calls_unreported for step in self.steps)


class EvaluationResult(Logged):
    name: str
    type: str
    """The evaluation's type, or `expect`."""
    outcome: Literal["passed", "failed", "errored"]
    score: float | None = None
    expected: str
    what_happened: str
    actual: str | None = None
    """The value found, to show beside `expected`."""
    warning: str | None = None
    kept: bool = False
    """The check did not change, so this result was taken from an earlier grading."""
    steps: list[Step] = Field(default_factory=list)
    """The judge's or the embeddings' calls."""


class Spend(Logged):
    """Tokens and cost. An unknown amount is null, and is never counted as 0."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: Money | None = 0


class Usage(Spend):
    by_role: dict[str, Spend] = Field(default_factory=dict)

    @property
    def known_cost(self) -> int:
        """Return what a spending limit is charged, which excludes an outside agent's own cost."""
        return self.cost or sum(spend.cost or 0 for spend in self.by_role.values())


class Timing(Logged):
    total_ms: int = 0
    assistant_ms: int = 0
    """Time in the assistant's own turns, without the simulator, the judge and waiting in line."""
    first_token_ms: int | None = None


class Pending(Logged):
    """What a paused turn waits for."""

    id: str
    type: Literal["approval", "form", "tool"]
    tool: str
    arguments: Any = None
    approver: Literal["user", "operator"] | None = None
    inputs: list[dict[str, Any]] = Field(default_factory=list)
    """For a form: `{name, label, required}` for each input."""


class PlayResult(Logged):
    """What playing found, before any check ran. Grading reads it and never changes it."""

    ending: Ending | None = None
    reason: str = ""
    failed: bool = False
    """The run fails whatever its case expects, as when its scripted replies ran out."""
    warnings: list[str] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)


class SandboxLog(Logged):
    """Records the sandbox that a run used, and the state in which it ended."""

    run: str
    """The sandbox got this as `run`."""
    revision: str | None = None
    has_state: bool = False
    """This is false if the sandbox gave no state at the end."""
    state: Any = None


class RunLog(Logged):
    """The log of one run. Its status, reason, ending, usage and warnings include the grade's."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    format: int = 1
    status: Status = "running"
    reason: str = ""
    ending: Ending | None = None
    variables: dict[str, str] = Field(default_factory=dict)
    turns: list[Turn] = Field(default_factory=list)
    sandbox: SandboxLog | None = None
    evaluations: list[EvaluationResult] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)
    timing: Timing = Field(default_factory=Timing)
    checks_nothing: bool = False
    offline: bool = False
    """The case needs no provider."""
    stand_in: bool = False
    """A script answered in place of the assistant's model."""
    warnings: list[str] = Field(default_factory=list)
    pending: Pending | None = None
    error_code: str | None = None
    """Names the cause of an error for programs, such as `budget_ran_out`."""
    refusing_provider: str | None = Field(None, alias="hopeless")
    """The name of a provider whose refusal is permanent, as for a wrong key."""
    play: PlayResult | None = None
    """What playing alone found. It is set when grading starts, and older logs lack it."""

    @property
    def output(self) -> str | None:
        played = (turn.reply for turn in reversed(self.turns) if not turn.given)
        return next((reply for reply in played if reply is not None), None)

    @property
    def played(self) -> list[Turn]:
        """List the turns that the assistant took, without given history or a silent user's turn."""
        return [t for t in self.turns if not t.given and (t.content or not t.simulated)]

    @property
    def all_warnings(self) -> list[str]:
        """List the run's own warnings, with those of its checks and its tool calls."""
        holders: list[EvaluationResult | ToolCall] = [*self.evaluations, *self.tool_calls()]
        found = [CHECKS_NOTHING] if self.checks_nothing else []
        found += [*self.warnings, *(each.warning for each in holders if each.warning)]
        return list(dict.fromkeys(found))

    def tool_calls(self) -> Iterator[ToolCall]:
        return (step for turn in self.turns for step in turn.steps if isinstance(step, ToolCall))

    def model_calls(self) -> Iterator[ModelCall]:
        holders: list[Turn | EvaluationResult] = [*self.turns, *self.evaluations]
        return (step for each in holders for step in each.steps if isinstance(step, ModelCall))
