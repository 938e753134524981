"""Bounds a run's prompts. The API returns each one whole, so their sum must fit in memory."""

from collections.abc import Sequence

from engine import limits
from engine.errors import RunError
from engine.messages import AssistantMessage, Message, UserMessage


class PromptSizes:
    def __init__(self) -> None:
        self._sent = 0

    def add(self, messages: Sequence[Message]) -> None:
        """Count a prompt that is about to be sent, or raise `RunError` if it does not fit."""
        size = sum(map(_size_of, messages))
        self.require_room(size)
        self._sent += size

    def require_room(self, characters: int) -> None:
        if self._sent + characters > limits.RUN_PROMPT_CHARACTERS:
            raise RunError(
                f"The run's prompts add up to more than {limits.RUN_PROMPT_CHARACTERS:,} "
                "characters. Shorten the messages or the tools' results, or lower max_steps."
            )


def _size_of(message: Message) -> int:
    """Count the characters of text and arguments, without media."""
    if isinstance(message, UserMessage):
        if isinstance(message.content, str):
            return len(message.content)
        return sum(len(part.text) for part in message.content if part.type == "text")
    size = len(message.text or "")
    if isinstance(message, AssistantMessage) and message.tool_calls:
        size += sum(len(call.arguments) for call in message.tool_calls)
    return size
