"""Gathers a model's reply piece by piece, whatever protocol it arrives in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from engine import clock, limits
from engine.outbound import OutboundError
from engine.protocols.failures import ProviderError
from engine.scrubbing import StreamScrubber

PRICE_CONTEXT = ("service_tier", "speed")
_OPEN, _CLOSE = "<think>", "</think>"


@dataclass(frozen=True, slots=True)
class TokenCounts:
    """Counts a call's tokens. `cached`, `audio` and `cache_written` are parts of `input`."""

    input: int
    output: int
    cached: int = 0
    audio: int = 0
    cache_written: int = 0
    cache_written_for_an_hour: int = 0
    """This is the part of `cache_written` that is kept longer, at a higher price."""


@dataclass(slots=True)
class PartialToolCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyBuffer:
    """Puts a leading `<think>` block in `reasoning`, and the rest in `text`, without secrets."""

    def __init__(
        self, confidential: Sequence[str] = (), on_text: Callable[[str], None] | None = None
    ) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_calls: list[PartialToolCall] = []
        self.finish_reason: str | None = None
        self.tokens: TokenCounts | None = None
        self.price_context: dict[str, str] = {}  # It names what served the call, such as its tier.
        self.first_token_at: float | None = None
        self._on_text = on_text
        self._scrubber = StreamScrubber(confidential)
        self.has_text = False
        self._whole = False
        self.size = 0
        self._held = ""
        self._take: Callable[[str], None] = self._at_start

    def add_text(self, piece: str) -> None:
        self.grow(len(piece))
        self._take(piece)

    def add_tool_call(self, call: PartialToolCall) -> PartialToolCall:
        if len(self.tool_calls) == limits.TOOL_CALLS_PER_STEP:
            raise ProviderError(
                f"The model asked for over {len(self.tool_calls)} tool calls at once."
            )
        self.mark_first_token()
        self.tool_calls.append(call)
        return call

    def note_price_context(self, holder: object) -> None:
        """Take from an answer, or from its usage, the fields that choose among a model's prices."""
        if isinstance(holder, dict):
            for name in PRICE_CONTEXT:
                if type(value := holder.get(name)) is str:
                    self.price_context[name] = value

    def grow(self, size: int) -> None:
        """Count more of the reply, and raise `OutboundError` once it is too large."""
        self.size += size
        if self.size > limits.REPLY_BYTES:
            raise too_large()

    def mark_first_token(self) -> None:
        if self.first_token_at is None:
            self.first_token_at = clock.now()

    def end(self) -> None:
        """Mark the reply as whole, and release the text that was held back."""
        self._whole = True
        if self._take == self._thinking:
            self.reasoning.append(self._held)
        elif self._held:
            self._begin(self._held)

    def stop(self) -> None:
        """Release the last text, whether the reply is whole or not."""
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
        self._held, self._take = "", self._add_to_text
        self._add_to_text(piece)

    def _add_to_text(self, piece: str) -> None:
        self.has_text = True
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
    """Split reasoning from the reply where the chat template opened the `<think>` block itself.

    Only a whole text can tell. A tag that is in JSON or code, or has its opening, is the reply's.
    """
    thought, closed, reply = text.partition(_CLOSE)
    if not closed or _OPEN in thought or thought.lstrip().startswith(("{", "[", "```")):
        return "", text
    if thought.endswith("`") and reply.startswith("`"):
        return "", text
    return thought.strip(), reply.lstrip()
