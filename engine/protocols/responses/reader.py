"""Reads a response, whole or streamed. Other servers leave out fields that OpenAI always sends."""

from collections.abc import Sequence
from typing import Any

import orjson

from engine.messages import ProviderState
from engine.protocols.base import Body
from engine.protocols.bodies import token_count
from engine.protocols.failures import ProviderError, error_in_reply, excerpt
from engine.protocols.finish_reasons import CUT_OFF, FILTERED, standard_reason
from engine.protocols.reply_buffer import PartialToolCall, ReplyBuffer, TokenCounts
from engine.protocols.sdk import EventReader
from engine.scrubbing import scrub_json

_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_FIELDS = ("type", "id", "summary", "content", "encrypted_content")


class ResponsesReader(EventReader):
    def __init__(self, body: Body, reply: ReplyBuffer, confidential: Sequence[str]) -> None:
        super().__init__(reply, confidential)
        self._request = body
        self._items: list[dict[str, Any]] = []
        self._in_commentary = False
        self._text_was_streamed = False
        self._separator = ""
        self._counted = 0  # The deltas of the current item have added this much to the size.

    def read_whole(self, answer: dict[str, Any]) -> None:
        if not isinstance(answer.get("output"), list):
            said = excerpt(orjson.dumps(answer).decode(), self.confidential)
            raise ProviderError(f"Its answer has no output: {said}")
        self._read_response(answer, answer.get("status") or "completed")

    def read_event(self, event: dict[str, Any]) -> bool:
        match event:
            case {"type": kind, "delta": str(delta)}:
                if kind in _TEXT_DELTAS and not self._in_commentary:
                    self._add_text(delta)
                    self._text_was_streamed |= bool(delta)
                else:
                    self.reply.grow(len(delta))
                    self._counted += len(delta)
            case {"type": "response.output_item.added", "item": dict(item)}:
                self._in_commentary = item.get("phase") == "commentary"
                if item.get("type") == "function_call":
                    self.reply.mark_first_token()
            case {"type": "response.output_item.done", "item": item}:
                self._read_item(item)
            case {"type": str(kind), "response": dict(response)} if kind in _LAST_EVENTS:
                self._read_response(response, kind.removeprefix("response."))
                return True
            case {"type": "error"}:
                raise error_in_reply(event, self.confidential)
        return False

    def provider_state(self) -> ProviderState | None:
        """Return the output's outline. The text and the calls are left to the message itself."""
        in_reply = self._messages(commentary=False) or self._commentary_beside_calls()
        only = in_reply[0] if len(in_reply) == 1 else None
        items = [
            {key: value for key, value in item.items() if key != "text"} if item is only else item
            for item in self._items
        ]
        if all(item["type"] != "reasoning" and "phase" not in item for item in items):
            return None
        return ProviderState("responses", {"items": scrub_json(items, self.confidential)})

    def _read_response(self, response: dict[str, Any], status: Any) -> None:
        self.reply.tokens = _read_tokens(response.get("usage"))
        self.reply.note_price_context(response)
        if status == "failed" or response.get("error"):
            raise error_in_reply(response.get("error"), self.confidential)
        # The reason comes first, since a call whose text was taken is not tried again.
        reason = self._reason_for_stopping(response, status)
        if not self._items and isinstance(output := response.get("output"), list):
            for item in output:
                self._read_item(item)
        self._keep_commentary()
        self.reply.finish_reason = reason or ("tool_calls" if self.reply.tool_calls else "stop")

    def _reason_for_stopping(self, response: dict[str, Any], status: Any) -> str | None:
        if status == "completed":
            # llama.cpp says that a reply is complete even when it was cut off.
            limit, used = token_count(self._request, "max_output_tokens"), self.reply.tokens
            return CUT_OFF if limit and used and used.output >= limit else None
        details = response.get("incomplete_details")
        reason = str((details.get("reason") if isinstance(details, dict) else None) or status)
        if (reason := standard_reason(excerpt(reason, self.confidential))) in (CUT_OFF, FILTERED):
            return reason
        raise ProviderError(f"It stopped before the reply was complete, with the reason {reason}.")

    def _read_item(self, item: Any) -> None:
        if not isinstance(item, dict):
            raise ProviderError("Its output holds an item that is not an object.")
        kept = {key: item[key] for key in ("type", "id", "phase") if type(item.get(key)) is str}
        if kept.get("type") == "message":
            kept["text"] = _text_of(item.get("content"))
            if kept.get("phase") != "commentary":
                if not self._text_was_streamed:
                    self._add_text(kept["text"])
                self._separator = "\n\n" if self.reply.has_text else ""
                self._counted += len(kept["text"])
            self._text_was_streamed = False
        elif kept.get("type") == "function_call":
            arguments = item.get("arguments") or ""
            text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
            call_id, name = str(item.get("call_id") or ""), str(item.get("name") or "")
            self.reply.add_tool_call(PartialToolCall(call_id, name, [text]))
        elif kept.get("type") == "reasoning":
            given = {key: item[key] for key in _REASONING_FIELDS if item.get(key)}
            kept = {"summary": [], **given}
            thought = _text_of(item.get("content")) or _text_of(item.get("summary"), "\n\n")
            self.reply.reasoning.append(f"{thought}\n\n" if thought else "")
        else:
            raise ProviderError("Its output holds an item that is no text, tool call or reasoning.")
        self.reply.grow(max(0, len(orjson.dumps(item)) - self._counted))
        self._counted = 0
        self._items.append(kept)

    def _add_text(self, text: str) -> None:
        if text:
            self.reply.add_text(self._separator + text)
            self._separator = ""

    def _keep_commentary(self) -> None:
        """Log the commentary, which is never shown: as the text beside calls, or as reasoning."""
        if beside_calls := self._commentary_beside_calls():
            self.reply.text.append("\n\n".join(item["text"] for item in beside_calls))
        else:
            self.reply.reasoning += (item["text"] for item in self._messages(commentary=True))

    def _commentary_beside_calls(self) -> list[dict[str, Any]]:
        is_all_text = self.reply.tool_calls and not self._messages(commentary=False)
        return self._messages(commentary=True) if is_all_text else []

    def _messages(self, *, commentary: bool) -> list[dict[str, Any]]:
        messages = (item for item in self._items if item["type"] == "message")
        return [item for item in messages if (item.get("phase") == "commentary") == commentary]


def _text_of(parts: Any, separator: str = "") -> str:
    if not isinstance(parts, list):
        return parts if isinstance(parts, str) else ""
    texts = []
    for part in parts:
        match part:
            case {"text": str(text)} | {"refusal": str(text)}:
                texts.append(text)
            case _:
                raise ProviderError("Its reply holds content that is not text.")
    return separator.join(texts)


def _read_tokens(usage: Any) -> TokenCounts | None:
    given, written = token_count(usage, "input_tokens"), token_count(usage, "output_tokens")
    if given is None or written is None or given + written == 0:
        return None
    details = usage.get("input_tokens_details")
    cached = min(token_count(details, "cached_tokens") or 0, given)
    stored = min(token_count(details, "cache_write_tokens") or 0, given - cached)
    return TokenCounts(given, written, cached, cache_written=stored)
