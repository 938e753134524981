"""Reads a chat completion, whole or streamed.

Servers bend the protocol in many ways, so every field that comes back is checked for its type.
"""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from engine import limits
from engine.messages import PROVIDER_STATE, ProviderState
from engine.protocols.base import Reader
from engine.protocols.bodies import ended_early, read_object, starts_a_stream, token_count
from engine.protocols.chat.events import EventStream
from engine.protocols.failures import ProviderError, error_in_reply, excerpt
from engine.protocols.finish_reasons import require_finished, standard_reason
from engine.protocols.reply_buffer import PartialToolCall, ReplyBuffer, TokenCounts, too_large
from engine.scrubbing import scrub_json

# An agent at a URL lists the tool calls that it made in this field of its message.
_REPORT_FIELD = "tool_calls_made"
# Groq labels its deltas with `channel`, which is no field of a message in a request.
_NOT_SENT_BACK = {"role", "channel", PROVIDER_STATE}
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_HOLDS_PROSE = re.compile(r"reasoning|think|thought|content|text")
_JOINED_DETAILS = ("text", "summary")


class ChatReader(Reader):
    """Tells from the answer's first bytes whether it is a stream."""

    def __init__(self, reply: ReplyBuffer, confidential: Sequence[str]) -> None:
        super().__init__(reply, confidential)
        self._body = bytearray()
        self._events: EventStream | None = None
        self._plain_text: list[str] = []
        self._place_by_index: dict[int, int] = {}
        self._call_fields: list[dict[str, Any]] = []
        self._text_fields: dict[str, list[str]] = {}
        self._other_fields: dict[str, Any] = {}

    def feed(self, data: bytes) -> bool:
        if self._events is None:
            self._body += data
            if not starts_a_stream(self._body):
                if len(self._body) > limits.REPLY_BYTES:
                    raise too_large()
                return False
            self._events, data = EventStream(self.confidential), bytes(self._body)
        try:
            for chunk in self._events.feed(data):
                self._read_chunk(chunk)
        finally:
            # Text that arrived together is handed on as one piece, even if an error follows it.
            self._hand_on_text()
        return self._events.done

    def end(self) -> None:
        if self._events is None:
            self._read_completion(read_object(bytes(self._body), self.confidential))
        else:
            for chunk in self._events.end():
                self._read_chunk(chunk)
                self._hand_on_text()
            if self.reply.finish_reason is None:
                raise ended_early()
        self.reply.end()

    def reasoning(self) -> str:
        # Some servers send the same words under both names.
        apart = ("".join(self._text_fields.get(name, ())) for name in _REASONING_FIELDS)
        return (next(filter(None, apart), "") + "".join(self.reply.reasoning)).strip()

    def reported_calls(self) -> Any:
        report = self._other_fields.get(_REPORT_FIELD, self._text_fields.get(_REPORT_FIELD))
        return None if report is None else scrub_json(report, self.confidential)

    def provider_state(self) -> ProviderState | None:
        """Return the server's own fields, since some servers refuse a history without them."""
        fields = self._other_fields | {
            name: _joined(name, pieces)
            for name, pieces in self._text_fields.items()
            if self.reply.tool_calls or any(pieces)
        }
        fields.pop(_REPORT_FIELD, None)
        if details := fields.get("reasoning_details"):
            fields["reasoning_details"] = _merged(details) if self._events else details
        if not fields and not any(self._call_fields):
            return None
        return ProviderState("chat", *scrub_json([fields, self._call_fields], self.confidential))

    def _read_completion(self, body: dict[str, Any]) -> None:
        self.reply.tokens = _read_tokens(body.get("usage"))
        self.reply.note_price_context(body)
        match body.get("choices"):
            case [{"message": dict(message)} as choice, *_]:
                # The reason comes first, since a call whose text was taken is not tried again.
                self._read_finish(choice)
                self._read_message(message)
            case [{"finish_reason": "content_filter"} as choice, *_]:
                self._read_finish(choice)
            case _:
                said = excerpt(orjson.dumps(body).decode(), self.confidential)
                raise ProviderError(f"Its answer has no message under choices: {said}")

    def _read_chunk(self, chunk: dict[str, Any]) -> None:
        if usage := chunk.get("usage"):
            self.reply.tokens = _read_tokens(usage)
            self.reply.note_price_context(chunk)
        choices = chunk.get("choices")
        if type(choices) is list and choices and type(choice := choices[0]) is dict:
            if type(delta := choice.get("delta")) is dict:
                if type(text := delta.get("content")) is str and _is_only_content(delta):
                    self._plain_text.append(text)
                else:
                    self._hand_on_text()
                    self._read_message(delta, partial=True)
            if choice.get("finish_reason"):
                self.reply.note_price_context(chunk)
                self._read_finish(choice)

    def _read_message(self, message: dict[str, Any], *, partial: bool = False) -> None:
        for name, value in message.items():
            # An empty report means no calls, and DeepSeek wants even empty reasoning back.
            if not value and (name, value) not in ((_REPORT_FIELD, []), ("reasoning_content", "")):
                continue
            if name == "content" and type(value) is str:
                self.reply.add_text(value)
            elif name in ("content", "refusal"):
                self._read_content(value)
            elif name == "tool_calls":
                if not isinstance(value, list):
                    raise ProviderError("Its reply holds tool_calls that are not a list.")
                for fragment in value:
                    self._read_tool_call(fragment, partial)
            elif name not in _NOT_SENT_BACK:
                self._keep(name, value)

    def _hand_on_text(self) -> None:
        text = "".join(self._plain_text)
        self._plain_text.clear()
        if text:
            self.reply.add_text(text)

    def _read_finish(self, choice: dict[str, Any]) -> None:
        reason = choice.get("finish_reason")
        if reason == "error":
            raise error_in_reply(choice.get("error"), self.confidential)
        if reason and isinstance(reason, str):
            self.reply.finish_reason = standard_reason(excerpt(reason, self.confidential))
            require_finished(self.reply.finish_reason)

    def _read_content(self, content: Any) -> None:
        match content:
            case str():
                self.reply.add_text(content)
            case list():
                for part in content:
                    self._read_content(part)
            case {"type": "thinking" | "reasoning"}:
                thought = _text_within(content.get("thinking") or content.get("text"))
                self.reply.grow(len(thought))
                self.reply.reasoning.append(thought)
            case {"text": str(text)} | {"refusal": str(text)}:
                self.reply.add_text(text)
            case _:
                raise ProviderError("Its reply holds content that is not text.")

    def _read_tool_call(self, fragment: Any, partial: bool) -> None:
        if not isinstance(fragment, dict):
            raise ProviderError("Its reply holds a tool call that is not an object.")
        self.reply.grow(len(orjson.dumps(fragment)))
        calls, fragment = self.reply.tool_calls, dict(fragment)
        index, given_id = fragment.pop("index", None), str(fragment.pop("id", None) or "")
        function = fragment.pop("function", None)
        function = function if isinstance(function, dict) else {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        place = None
        if partial and isinstance(index, int):
            place = self._place_by_index.get(index)
        elif partial and calls and not (name and not given_id and calls[-1].name):
            place = len(calls) - 1
        if place is None or (given_id and calls[place].id not in ("", given_id)):
            place = len(calls)
            self.reply.add_tool_call(PartialToolCall())
            self._call_fields.append({})
            if isinstance(index, int):
                self._place_by_index[index] = place
        call = calls[place]
        call.id = call.id or given_id
        if name != call.name:
            call.name += name
        if arguments is not None:
            text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
            call.arguments.append(text)
        self._call_fields[place] |= {k: v for k, v in fragment.items() if v and k != "type"}

    def _keep(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            self.reply.grow(len(value))
            pieces = self._text_fields.setdefault(name, [])
            if value:
                pieces.append(value)
            return
        self.reply.grow(len(orjson.dumps(value)))
        if isinstance(value, list) and isinstance(self._other_fields.get(name), list):
            self._other_fields[name] += value
        else:
            self._other_fields[name] = value


def _read_tokens(usage: Any) -> TokenCounts | None:
    given, written = token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")
    if given is None or written is None or given + written == 0:
        return None
    # Some servers count reasoning in the total alone, and bill it as output.
    written = max(written, (token_count(usage, "total_tokens") or 0) - given)
    details = usage.get("prompt_tokens_details")
    hits = (
        token_count(details, "cached_tokens")
        or token_count(usage, "prompt_cache_hit_tokens")  # DeepSeek uses this name,
        or token_count(usage, "cached_tokens")  # Moonshot and Together use this one,
        or token_count(usage, "num_cached_tokens")  # and Mistral uses this one.
    )
    cached = min(hits or 0, given)
    audio = min(token_count(details, "audio_tokens") or 0, given - cached)
    stored = min(token_count(details, "cache_write_tokens") or 0, given - cached - audio)
    return TokenCounts(given, written, cached, audio, stored)


def _joined(name: str, pieces: list[str]) -> str:
    """Join a field's pieces, unless it is a label that every delta repeats."""
    is_label = len(set(pieces)) == 1 and not _HOLDS_PROSE.search(name)
    return pieces[0] if is_label else "".join(pieces)


def _merged(details: Any) -> Any:
    """Put together the streamed fragments of each of OpenRouter's `reasoning_details`."""
    if not isinstance(details, list) or not all(isinstance(each, dict) for each in details):
        return details
    groups: list[list[dict[str, Any]]] = []
    open_groups: dict[bytes, list[dict[str, Any]]] = {}
    for fragment in details:
        key = orjson.dumps([fragment.get("type"), fragment.get("index")])
        group = open_groups.get(key)
        # Encrypted reasoning arrives whole, and several such blocks may share an index.
        if group is None or "data" in fragment or _has_another_id(fragment, group[0]):
            groups.append(group := [])
            open_groups[key] = group
        group.append(fragment)
    return [_one_detail(group) for group in groups]


def _has_another_id(fragment: dict[str, Any], first: dict[str, Any]) -> bool:
    return bool(fragment.get("id") and first.get("id") and fragment["id"] != first["id"])


def _one_detail(fragments: list[dict[str, Any]]) -> dict[str, Any]:
    detail = fragments[0] | {k: v for each in fragments for k, v in each.items() if v}
    for name in _JOINED_DETAILS:
        if pieces := [each[name] for each in fragments if isinstance(each.get(name), str)]:
            detail[name] = "".join(pieces)
    return detail


def _is_only_content(delta: dict[str, Any]) -> bool:
    """Some servers repeat the role, and their unused fields as null, in every delta."""
    return len(delta) == 1 or all(
        value is None or name in ("content", "role") for name, value in delta.items()
    )


def _text_within(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_text_within, value))
    return _text_within(value.get("text")) if isinstance(value, dict) else str(value or "")
