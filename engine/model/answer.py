"""What a model said, gathered piece by piece. It knows nothing of the wire format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine import clock, limits
from engine.outbound import OutboundError
from engine.scrubbing import StreamScrubber

_OPEN, _CLOSE = "<think>", "</think>"


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    output: int
    cached: int = 0  # Part of `input`, as is `audio`.
    audio: int = 0


@dataclass(slots=True)
class ToolRequest:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


class Answer:
    """A leading `<think>` block goes to `reasoning`. The rest is `text`, without secrets."""

    def __init__(
        self, confidential: Sequence[str] = (), on_text: Callable[[str], None] | None = None
    ) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_requests: list[ToolRequest] = []
        self.finish_reason: str | None = None
        self.tokens: Tokens | None = None
        self.first_token_at: float | None = None
        self._on_text = on_text
        self._scrubber = StreamScrubber(confidential)
        self.has_spoken = False
        self._whole = False
        self.size = 0
        self._held = ""
        self._take: Callable[[str], None] = self._at_start

    def add_text(self, piece: str) -> None:
        self.grow(len(piece))
        self._take(piece)

    def grow(self, size: int) -> None:
        self.size += size
        if self.size > limits.REPLY_BYTES:
            raise too_large()

    def mark_first_token(self) -> None:
        if self.first_token_at is None:
            self.first_token_at = clock.now()

    def end(self) -> None:
        """The server has said all that it meant to."""
        self._whole = True
        if self._take == self._thinking:
            self.reasoning.append(self._held)
        elif self._held:
            self._begin(self._held)

    def stop(self) -> None:
        """Nothing more will come, whether the answer is whole or not."""
        if rest := self._scrubber.flush(cut_short=not self._whole):
            self._pass_on(rest)

    def _at_start(self, piece: str) -> None:
        self._held += piece
        start = self._held.lstrip()
        if start.startswith(_OPEN):
            self._held, self._take = "", self._thinking
            self._thinking(start.removeprefix(_OPEN))
        elif not _OPEN.startswith(start) or len(self._held) > 1000:
            self._begin(self._held)

    def _thinking(self, piece: str) -> None:
        thought, closed, rest = (self._held + piece).partition(_CLOSE)
        if closed:
            self.reasoning.append(thought)
            self._held, self._take = "", self._after_thinking
            self._after_thinking(rest)
        else:
            self.reasoning.append(thought[: -len(_CLOSE)])
            self._held = thought[-len(_CLOSE) :]

    def _after_thinking(self, piece: str) -> None:
        if piece := piece.lstrip():
            self._begin(piece)

    def _begin(self, piece: str) -> None:
        self.mark_first_token()
        self._held, self._take = "", self._say
        self._say(piece)

    def _say(self, piece: str) -> None:
        self.has_spoken = True
        if safe := self._scrubber.feed(piece):
            self._pass_on(safe)

    def _pass_on(self, text: str) -> None:
        self.text.append(text)
        if self._on_text:
            self._on_text(text)


def too_large() -> OutboundError:
    return OutboundError(
        f"The reply is larger than the limit of {limits.REPLY_BYTES // limits.MB} MB. "
        "Set max_tokens in the parameters.",
        sent=True,
    )


def split_unopened_reasoning(text: str) -> tuple[str, str]:
    """The reasoning and the reply, where the chat template opened the `<think>` block itself.

    Only a whole text can tell. A tag that is in JSON or code, or has its opening, is the reply's.
    """
    thought, closed, reply = text.partition(_CLOSE)
    if not closed or _OPEN in thought or thought.lstrip().startswith(("{", "[", "```")):
        return "", text
    if thought.endswith("`") and reply.startswith("`"):
        return "", text
    return thought.strip(), reply.lstrip()
