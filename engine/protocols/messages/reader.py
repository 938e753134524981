"""Reads a message, whole or streamed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from engine.messages import ProviderState
from engine.protocols.bodies import token_count
from engine.protocols.failures import ProviderError, excerpt
from engine.protocols.finish_reasons import CUT_OFF, FILTERED, require_finished, standard_reason
from engine.protocols.reply_buffer import PartialToolCall, ReplyBuffer, TokenCounts
from engine.protocols.sdk import EventReader
from engine.scrubbing import scrub_json

THINKING_BLOCKS = ("thinking", "redacted_thinking")

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "refusal": FILTERED,
}
# Each kind of block is sent back with these fields.
_KEPT_FIELDS = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": (),
}


@dataclass(slots=True)
class _Block:
    type: str
    pieces: dict[str, list[str]] = field(default_factory=dict)
    call: PartialToolCall | None = None
    has_streamed_input: bool = False


class MessagesReader(EventReader):
    def __init__(self, reply: ReplyBuffer, confidential: Sequence[str]) -> None:
        super().__init__(reply, confidential)
        self._blocks: list[_Block] = []
        self._by_index: dict[int, _Block] = {}
        self._usage: dict[str, Any] = {}

    def read_whole(self, answer: dict[str, Any]) -> None:
        if not isinstance(answer.get("content"), list):
            said = excerpt(orjson.dumps(answer).decode(), self.confidential)
            raise ProviderError(f"Its answer has no content: {said}")
        self._read_usage(answer.get("usage"))
        # The reason comes first, since a call whose text was taken is not tried again.
        self._read_stop_reason(answer.get("stop_reason"))
        for block in answer["content"]:
            self._start_block(block)

    def read_event(self, event: dict[str, Any]) -> bool:
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                if index not in self._by_index:
                    raise ProviderError("Its stream adds to a block that it never began.")
                self._add_to(self._by_index[index], delta)
            case {"type": "content_block_start", "index": int(index), "content_block": block}:
                self._by_index[index] = self._start_block(block)
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self._usage = usage  # It does not count the reply yet.
            case {"type": "message_delta", "delta": dict(delta)}:
                self._read_usage(event.get("usage"))
                self._read_stop_reason(delta.get("stop_reason"))
            case {"type": "message_stop"}:
                return True
        return False

    def end(self) -> None:
        super().end()
        call = self._blocks[-1].call if self._blocks else None
        if call and self.reply.finish_reason == CUT_OFF and not self._blocks[-1].has_streamed_input:
            # The server closed the object where it was cut off. Opened again, it cannot be run.
            call.arguments = ["".join(call.arguments).removesuffix("}")]

    def provider_state(self) -> ProviderState | None:
        """Return the blocks' outline. The text and the calls are left to the message itself."""
        if not any(block.type in THINKING_BLOCKS for block in self._blocks):
            return None
        has_one_text = sum(block.type == "text" for block in self._blocks) == 1
        blocks = [
            {"type": block.type}
            if block.type == "text" and has_one_text
            else {"type": block.type, **{name: "".join(p) for name, p in block.pieces.items()}}
            for block in self._blocks
        ]
        return ProviderState("messages", {"blocks": scrub_json(blocks, self.confidential)})

    def _start_block(self, given: Any) -> _Block:
        kind = given.get("type") if isinstance(given, dict) else None
        if not isinstance(kind, str) or kind not in _KEPT_FIELDS:
            raise ProviderError("Its reply holds a block that is no text, tool call or thinking.")
        block = _Block(kind, {name: [] for name in _KEPT_FIELDS[kind]})
        self._blocks.append(block)
        if kind == "tool_use":
            arguments = orjson.dumps(given.get("input") or {}).decode()
            call_id, name = str(given.get("id") or ""), str(given.get("name") or "")
            self.reply.grow(len(arguments) + len(call_id) + len(name))
            block.call = self.reply.add_tool_call(PartialToolCall(call_id, name, [arguments]))
        self._add_to(block, given)
        return block

    def _add_to(self, block: _Block, delta: dict[str, Any]) -> None:
        if block.call and isinstance(piece := delta.get("partial_json"), str) and piece:
            if not block.has_streamed_input:
                block.call.arguments, block.has_streamed_input = [], True
            self.reply.grow(len(piece))
            block.call.arguments.append(piece)
        for name, pieces in block.pieces.items():
            if not isinstance(piece := delta.get(name) or "", str):
                raise ProviderError("Its reply holds content that is not text.")
            if not piece:
                continue
            pieces.append(piece)
            if name == "text":
                self.reply.add_text(piece)
            else:
                self.reply.grow(len(piece))
            if name == "thinking":
                self.reply.reasoning.append(piece)

    def _read_stop_reason(self, reason: Any) -> None:
        if reason and isinstance(reason, str):
            said = excerpt(reason, self.confidential)
            self.reply.finish_reason = _FINISH_REASONS.get(said) or standard_reason(said)
            require_finished(self.reply.finish_reason)

    def _read_usage(self, given: Any) -> None:
        """Take the counts, which are totals so far. A later event may leave some of them out."""
        if not isinstance(given, dict):
            return
        usage = self._usage = self._usage | {k: v for k, v in given.items() if v is not None}
        self.reply.note_price_context(usage)
        fresh, written = token_count(usage, "input_tokens"), token_count(usage, "output_tokens")
        if fresh is None or written is None:
            return
        cached = token_count(usage, "cache_read_input_tokens") or 0
        stored = token_count(usage, "cache_creation_input_tokens") or 0
        for_an_hour = token_count(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or 0
        if (whole := fresh + cached + stored) + written:
            counts = TokenCounts(whole, written, cached, 0, stored, min(for_an_hour, stored))
            self.reply.tokens = counts
