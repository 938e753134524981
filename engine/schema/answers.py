"""Defines what an attached agent may report about a turn that it played."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from engine import limits
from engine.schema.base import Json, Label, Strict

AttachedPart = Literal["agent", "sandbox", "checks"]
_Count = Annotated[int, Field(ge=0, le=10**9)]


class AgentToolCall(Strict):
    name: Label
    arguments: Json = None
    result: Json = None
    error: str | None = None
    stubbed: bool = False
    sandboxed: bool = False


class AgentApproval(Strict):
    type: Literal["approval"]
    tool: str = Field(min_length=1)
    arguments: Json = None
    approved: bool | None = None
    """The case's answer, or null if it has none."""
    after_calls: _Count = 0
    """This many of `tool_calls` came before the request."""


class AgentForm(Strict):
    type: Literal["form"]
    values: dict[str, str]
    """The case's `inputs` that answered the agent's question."""
    after_calls: _Count = 0


class AgentUsage(Strict):
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None


class AgentAnswer(Strict):
    text: str | None = None
    """The reply. Without one, the run ends as `no_reply`."""
    tool_calls: list[AgentToolCall] | None = Field(None, max_length=limits.AGENT_TOOL_CALLS)
    """The calls made, or `[]` for none. Without it, a check that forbids a call is `errored`."""
    tools: list[str] | None = Field(None, max_length=limits.AGENT_TOOL_CALLS)
    """The names of all the agent's tools, if known. A ban on any other name is `errored`."""
    requests: list[AgentApproval | AgentForm] = Field([], max_length=limits.AGENT_TOOL_CALLS)
    """The approvals and inputs that the agent asked for. They are logged as cards and forms."""
    usage: AgentUsage | None = None
    waiting: bool = False
    """The agent stopped to wait for an answer, such as an approval."""
    error: str | None = None
    """Why the turn failed. The run is then `errored`."""
    result: Json = None
    """This answers a call to a sandbox or a check. A turn has none."""
    duration_ms: _Count | None = None
    """The agent's own time, so that time in line does not count as latency."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if len(self.model_dump_json().encode()) > limits.REPLY_BYTES:
            megabytes = limits.REPLY_BYTES // limits.MB
            raise ValueError(f"An answer, with its tool calls, may have {megabytes} MB at most.")
        return self
