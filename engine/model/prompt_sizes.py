"""Bounds a run's prompts. The API returns each one whole, so their sum must fit in memory."""

from typing import Any

from engine import limits
from engine.errors import RunError


class PromptSizes:
    def __init__(self) -> None:
        self._sent = 0

    def add(self, messages: list[dict[str, Any]]) -> None:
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


def _size_of(message: dict[str, Any]) -> int:
    """The characters of text and arguments, without media."""
    content = message.get("content") or ""
    if isinstance(content, str):
        size = len(content)
    else:
        size = sum(len(part.get("text", "")) for part in content)
    for call in message.get("tool_calls", ()):
        size += len(call["function"]["arguments"])
    return size
