"""Defines what a connector is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from greenroom.agents.case_answers import CaseAnswers
from greenroom.agents.messages import ChatMessage
from greenroom.agents.tools import Tools

_MOST_PAUSES = 50


class Unsupported(Exception):
    """The object cannot be played. The message says what to pass instead."""


class TurnFailed(Exception):
    """A turn failed for the reason in the message, so no traceback is shown."""


@dataclass
class Turn:
    conversation: str
    instructions: str
    """The connector adds this to the agent's own: the Spec's prompt and a guard's correction."""
    messages: list[ChatMessage]
    """This is the whole conversation. The last message is the one to answer."""
    known: int
    """The connector's state already holds this many of `messages`."""
    variables: dict[str, str]
    tools: Tools
    answers: CaseAnswers
    tool_names: set[str] | None = None
    """These are all the agent's tools, if known. A connector may find them as it plays."""
    _usage: list[tuple[int | None, int | None]] = field(default_factory=list)
    _pauses: int = 0

    @property
    def new_messages(self) -> list[ChatMessage]:
        return self.messages[self.known :]

    def resume(self) -> None:
        """Count an answered pause, so that an agent which keeps asking cannot run for ever."""
        self._pauses += 1
        if self._pauses > _MOST_PAUSES:
            raise TurnFailed(f"The agent asked for more than {_MOST_PAUSES} answers in one turn.")

    def count(self, input_tokens: int | None, output_tokens: int | None) -> None:
        """Add a model call's usage. None is unknown, and makes the sum unknown."""
        self._usage.append((input_tokens, output_tokens))

    @property
    def usage(self) -> dict[str, int | None]:
        columns = zip(*self._usage, strict=True)
        sums = [None if None in column else sum(column) for column in columns]
        return dict(zip(("input_tokens", "output_tokens"), sums, strict=False))


@dataclass
class Reply:
    text: str | None
    state: Any = None
    """The next turn starts from this."""
    waiting: bool = False
    reports_calls: bool = True
    """This is false if the agent may have made calls that `Turn.tools` does not hold."""


class Connector(ABC):
    framework: ClassVar[str]
    applies_stubs = True

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        """Prepare the agent, or raise `Unsupported`."""
        self.agent, self.options = agent, options
        self.notes: list[str] = []
        """These tell the user what may make turns fail, and what the agent writes to."""
        self.tool_names: set[str] | None = None
        """These are all the agent's tools. None means that some cannot be listed."""

    @abstractmethod
    async def play(self, state: Any, turn: Turn) -> Reply:
        """Answer `turn.new_messages` from an earlier reply's state, or from None.

        The same state may be given again, after a failed or rejected turn. It must then mean the
        same conversation as it did the first time.
        """


def class_names(objects: Any) -> str:
    return ", ".join(dict.fromkeys(type(each).__name__ for each in objects))
