"""Defines what a span says in any dialect: a model call, a tool call or an agent's work."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from engine.messages import AssistantMessage, Message, SystemMessage, ToolDefinition, UserMessage
from engine.traces.span import Attributes, Span

Kind = Literal["model", "embeddings", "tool", "agent", "guard", "other"]

# OpenInference writes this in place of content that it was told to hide.
HIDDEN = "__REDACTED__"
_MOST_TOKENS = 10**9
_LONGEST_NAME = 200


@dataclass(slots=True, eq=False)
class Operation:
    """Whatever the span does not say is None or empty."""

    span: Span
    kind: Kind
    hint: str = ""
    """This says how to switch content on in the instrumentation that made the span."""
    is_aside: bool = False
    """The span lies within a tool's or a guard's span, so it is not the conversation itself."""

    provider: str | None = None
    host: str | None = None
    model: str | None = None
    messages: list[Message] = field(default_factory=list)
    last_said: UserMessage | None = None
    """This is the user's last message. `read_operation` finds it, so a dialect need not."""
    is_cut: bool = False
    """The sender dropped some of the messages."""
    tools: list[ToolDefinition] = field(default_factory=list)
    output: AssistantMessage | None = None
    reasoning: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_written_tokens: int | None = None
    first_token_ms: int | None = None

    tool: str | None = None
    call_id: str | None = None
    arguments: Any = None
    result: Any = None

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(each.text for each in self.messages if type(each) is SystemMessage)

    @property
    def asks_for_tools(self) -> bool:
        if self.output is not None:
            return bool(self.output.tool_calls)
        return self.finish_reason == "tool_calls"

    @property
    def duration_ms(self) -> int:
        return round((self.span.end_ns - self.span.start_ns) / 1e6)

    def fill_from(self, other: "Operation", *, with_tokens: bool = True) -> None:
        """Take what is missing here from another span of the same call."""
        if other.last_said and (not self.last_said or (self.is_cut and not other.is_cut)):
            self.messages, self.last_said = other.messages, other.last_said
            self.is_cut = other.is_cut
        for name in _FIELDS:
            if getattr(self, name) in (None, []) and (with_tokens or not name.endswith("_tokens")):
                setattr(self, name, getattr(other, name))


_FIELDS = [each.name for each in fields(Operation)]


def first_of(attributes: Attributes, *keys: str) -> Any:
    """Return the value of the first of these attributes that has one."""
    for key in keys:
        if (value := attributes.get(key)) is not None and value != HIDDEN:
            return value
    return None


def name_in(attributes: Attributes, *keys: str) -> str | None:
    for key in keys:
        if (value := attributes.get(key)) and type(value) in (str, int) and value != HIDDEN:
            return str(value)[:_LONGEST_NAME]
    return None


def count_in(attributes: Attributes, *keys: str, times: int = 1) -> int | None:
    """Read a number that may have come as text. One that cannot be a count is unknown."""
    value = first_of(attributes, *keys)
    try:
        number = round(float(value) * times)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= _MOST_TOKENS else None
