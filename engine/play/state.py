"""Holds a conversation's state. It is stored between requests, so fields are only ever added."""

from typing import Self

from pydantic import Field

from engine.logs.run_log import Pending
from engine.logs.steps import Logged, RequestedCall
from engine.messages import Message, MessageList, ToolList, user_places
from engine.play.tools.sandbox import PastCall


class Progress(Logged):
    """Holds a turn under way. It joins the conversation only if the turn ends with a reply."""

    messages: MessageList = Field(default_factory=list)
    inputs: dict[str, str] = Field(default_factory=dict)
    stub_uses: dict[str, int] = Field(default_factory=dict)
    model_calls: int = 0
    queue: list[RequestedCall] = Field(default_factory=list)
    """These calls of the current step have not been started."""
    first_step: int = 0
    """The current step's calls begin at this index of the turn's steps."""
    correction: str = ""
    """The model is told this after an output guard has sent its reply back."""
    caller_tools: ToolList = Field(default_factory=list)
    pending: Pending | None = None


class State(Logged):
    """Holds a conversation between turns. Each turn replaces it, and none changes it."""

    history: MessageList = Field(default_factory=list)
    """The model sees this, so it has no blocked message, redacted text or stopped reply."""
    turns: int = 0
    inputs: dict[str, str] = Field(default_factory=dict)
    """The user has given these answers to forms so far."""
    stub_uses: dict[str, int] = Field(default_factory=dict)
    """This counts how often each stub rule has answered."""
    sandbox_calls: list[PastCall] = Field(default_factory=list)
    """A bench conversation has made these calls to its sandbox."""
    screened: bool = True
    """This is false for a caller's history that the input guards have not yet seen."""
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
