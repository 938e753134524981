"""Defines what the turn loop gives a target, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.errors import RunError
from engine.logs.run_log import Turn
from engine.logs.steps import RequestedCall
from engine.messages import AssistantMessage, Message
from engine.play.context import PlayContext
from engine.play.state import Progress
from engine.schema.case import Case


@dataclass(frozen=True)
class TargetRequest:
    messages: list[Message]
    """These are the system prompt, if there is one, and the conversation so far."""
    turn: Turn
    """The target adds its steps to this turn of the log."""
    number: int
    """The first turn of a conversation has the number 1."""
    progress: Progress
    on_text: Callable[[str], None] | None
    """A target that streams calls this with each piece of text."""


@dataclass
class TargetReply:
    text: str | None
    tool_calls: list[RequestedCall] = field(default_factory=list)
    """The turn loop makes these calls, and then asks the target again."""
    message: AssistantMessage | None = None
    """This is the provider's own message, since some need their fields back in the next request."""


class Target(ABC):
    def __init__(self, context: PlayContext) -> None:
        self.context, self.spec = context, context.spec

    def check_case(self, case: Case) -> None:
        """Raise `RunError` if the case needs something that this target cannot do."""
        kind = self.spec.target
        if case.test_type == "streaming" and not kind.streams:
            raise RunError(
                "This agent answers in whole turns, so it cannot run a streaming case. "
                "Use test_type: runner."
            )
        if not kind.takes_stubs and (case.stubs or case.stub_rules or self.spec.stub_rules):
            raise RunError(
                "An agent at a URL runs its own tools for real, so stubs cannot apply. "
                "Remove stubs and stub_rules, or attach the agent through the client."
            )
        if not kind.takes_stubs and self.spec.sandbox:
            raise RunError(
                "An agent at a URL runs its own tools for real, so the sandbox cannot answer them. "
                "Remove the sandbox, or attach the agent through the client."
            )

    @abstractmethod
    async def reply(self, request: TargetRequest) -> TargetReply:
        """Ask the target once. Raise `Unfinished` or `RunError` if it gives no answer."""
