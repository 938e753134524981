"""What a conversation remembers. It is stored between requests, so fields are only ever added."""

from typing import Self

from pydantic import Field

from engine.logs.run_log import Pending
from engine.logs.steps import Logged, RequestedCall
from engine.messages import Message, MessageList, ToolList, user_places


class Progress(Logged):
    """A turn under way. None of it joins the conversation unless the turn ends with a reply."""

    messages: MessageList = Field(default_factory=list)
    inputs: dict[str, str] = Field(default_factory=dict)
    stub_uses: dict[str, int] = Field(default_factory=dict)
    model_calls: int = 0
    queue: list[RequestedCall] = Field(default_factory=list)
    """The calls of the current step that have not been started."""
    first_step: int = 0
    """Where the current step's calls begin in the turn's log."""
    correction: str = ""
    """What the model is told after an output guard sent its reply back."""
    caller_tools: ToolList = Field(default_factory=list)
    pending: Pending | None = None


class State(Logged):
    """A conversation between turns. It is replaced by each turn, and never changed."""

    history: MessageList = Field(default_factory=list)
    """What the model may see: no blocked message, no redacted text and no stopped reply."""
    turns: int = 0
    inputs: dict[str, str] = Field(default_factory=dict)
    """The answers to forms so far."""
    stub_uses: dict[str, int] = Field(default_factory=dict)
    """How often each stub rule has answered."""
    screened: bool = True
    """False for a caller's history, which the input guards have yet to see."""
    paused: Progress | None = None

    @classmethod
    def from_history(cls, history: list[Message]) -> Self:
        """Start from a caller's messages, which the input guards have yet to see."""
        return cls(history=history, turns=count_turns(history), screened=not history)

    def begin_turn(self) -> Progress:
        return Progress(inputs=self.inputs, stub_uses=self.stub_uses)

    def after(self, progress: Progress) -> "State":
        return self.model_copy(
            update={
                "history": [*self.history, *progress.messages],
                "turns": self.turns + 1,
                "inputs": progress.inputs,
                "stub_uses": progress.stub_uses,
                "paused": None,
            }
        )


def count_turns(history: list[Message]) -> int:
    return len(user_places(history))
