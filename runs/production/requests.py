"""Defines what callers send, and the three requests that start a turn."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import Field, model_validator

from assistants.versions import VersionChoice
from engine.messages import Message, ToolDefinition
from engine.schema.base import FieldError, Identifier, Json, Strict, Text
from engine.schema.content import Content, parts_of


class MessageBody(Strict):
    content: Content
    variables: dict[Identifier, Text] = {}
    """These override the variables of the conversation's earlier turns."""
    version: VersionChoice | None = None
    """This is `published` by default. It is chosen once, by a conversation's first message."""
    conversation_id: UUID | None = None
    """Without one, the message starts a conversation."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(part.type == "text" and not part.text.strip() for part in parts_of(self.content)):
            raise FieldError("content", "A message must not be empty.")
        return self


class PauseAnswer(Strict):
    pending: str = Field(max_length=100)
    """This is the id of the item that the turn waits for."""
    approve: bool | None = None
    """This answers a card. `false` also declines a form."""
    inputs: dict[str, Text] | None = None
    """This answers a form."""
    result: Json = None
    """This is the result of a tool that the caller runs."""

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(include={"approve", "inputs", "result"}, exclude_unset=True)


@dataclass(frozen=True)
class ClientContext:
    """Holds what a caller of chat/completions sends besides the message."""

    before: list[Message] = field(default_factory=list)
    after: list[Message] = field(default_factory=list)
    """The turn continues from these tool calls and their results."""
    tools: list[ToolDefinition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SendMessage:
    """Asks for a new turn. `real_tools` is the bench's switch: production tools are always real."""

    slug: str
    message: MessageBody
    source: Literal["api", "bench"] = "api"
    real_tools: bool = False
    context: ClientContext = field(default_factory=ClientContext)


@dataclass(frozen=True)
class ResumeTurn:
    """Asks to go on with a paused turn, on the Spec that it began with."""

    conversation_id: UUID
    answer: PauseAnswer
    real_tools: bool | None = None
    """This is the bench's switch as it stands at the answer. None keeps what the turn had."""


@dataclass(frozen=True)
class RunAgain:
    """Asks to wind a bench conversation back to before a turn, and to send its message again."""

    run_id: UUID
    real_tools: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    """These override the variables that the turn had."""


TurnRequest = SendMessage | ResumeTurn | RunAgain
