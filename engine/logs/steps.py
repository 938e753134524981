"""Defines the steps that a turn can log: model calls, tool calls, cards, forms and guards."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from engine.money import Money

# A list, or a `LoggedMessages` that shares its messages with the run's other prompts.
Messages = Annotated[
    Sequence[dict[str, Any]], PlainSerializer(list, return_type=list[dict[str, Any]])
]


class Logged(BaseModel):
    """A part of a stored log. Fields are added with defaults, and never renamed or removed."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Attempt(Logged):
    status: int | None = None
    """The HTTP status, if the server answered."""
    error: str | None = None
    duration_ms: int = 0


class RequestedCall(Logged):
    id: str
    name: str
    arguments: str
    """The arguments as the model wrote them, which may not be valid JSON."""


class ModelCall(Logged):
    type: Literal["model_call"] = "model_call"
    role: Literal["assistant", "simulator", "judge", "embeddings", "side"]
    """`side` is a traced app's call outside its talk with the user, such as a sub-agent's."""
    provider: str | None = None
    model: str | None = None
    stand_in: bool = False
    """A script answered, not a model."""
    messages: Messages = Field(default_factory=list)
    """The rendered prompt. Media appear by reference."""
    reply: str | None = None
    reasoning: str | None = None
    aside: str | None = None
    """Text that a stream showed and that is not the turn's reply, as beside a tool call."""
    tool_calls: list[RequestedCall] = Field(default_factory=list)
    calls_unreported: bool = False
    """An outside agent did not say which tools it called, or that it called none."""
    finish_reason: str | None = None
    error: str | None = None
    attempts: list[Attempt] = Field(default_factory=list)
    duration_ms: int = 0
    first_token_ms: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: Money | None = None
    estimated: bool = False
    """The provider reported no usage, so a spending limit charged the call's estimate."""


class Passage(Logged):
    title: str
    text: str
    score: float


class Record(Logged):
    collection: str
    fields: dict[str, Any]


class ToolCall(Logged):
    type: Literal["tool_call"] = "tool_call"
    id: str
    tool: str
    arguments: Any = None
    """The arguments as an object, or the model's own text if that was not an object."""
    status: Literal["ok", "error", "refused", "declined", "waiting"] = "ok"
    """A call is `error` if it was made and failed, `refused` if it broke a rule, and `declined` if
    its card or form was declined.
    """
    mode: Literal["live", "stubbed", "sandbox", "built_in", "caller", "reported"] | None = None
    """Who answered. `reported` is a call that an outside agent says it made."""
    result: Any = None
    error: str | None = None
    warning: str | None = None
    passages: list[Passage] = Field(default_factory=list)
    record: Record | None = None
    record_stored: bool | None = None
    """Whether the record was stored, or null if the log does not say.

    It is false in a test, and on the bench without real tools.
    """
    duration_ms: int = 0


class Card(Logged):
    type: Literal["approval"] = "approval"
    tool: str
    approver: Literal["user", "operator"]
    arguments: Any = None
    approved: bool | None = None
    """The answer, or null while the card waits for it."""
    by_default: bool = False
    answered_by: str | None = None
    """The member or the key that answered an operator's card."""


class Form(Logged):
    type: Literal["form"] = "form"
    inputs: list[str]
    values: dict[str, str] = Field(default_factory=dict)
    status: Literal["submitted", "declined", "waiting"]
    reason: str | None = None


class GuardStep(Logged):
    type: Literal["guard"] = "guard"
    name: str
    stage: Literal["input", "output"]
    action: Literal["allow", "block", "redact", "replace", "regenerate"]
    what_happened: str = ""


Step = Annotated[ModelCall | ToolCall | Card | Form | GuardStep, Field(discriminator="type")]
