"""Reads a chat completion, whole or streamed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from engine import limits
from engine.formats.json_text import read_json
from engine.logs.steps import ModelCall
from engine.model.answer import Answer, ToolRequest, too_large
from engine.model.failures import ProviderError, error_in_reply, excerpt
from engine.model.finish_reasons import require_finished, standard_reason
from engine.model.wire.bodies import read_object, read_tokens
from engine.scrubbing import scrub_json

# The field of the reply's message in which an agent at a URL lists the calls that it made.
REPORT_FIELD = "tool_calls_made"

_READ_FIELDS = {"role", "content", "refusal", "tool_calls"}
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_STREAM_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_BOM = b"\xef\xbb\xbf"


class ChatReader:
    """Reads a reply into an `Answer`. Its first bytes tell whether it is a stream."""

    def __init__(self, answer: Answer, confidential: Sequence[str]) -> None:
        self.answer = answer
        self._confidential = confidential
        self._buffer = bytearray()
        self._streaming = False
        self._done = False
        self._plain_text: list[str] = []
        self._by_index: dict[int, ToolRequest] = {}
        self._extra_text: dict[str, list[str]] = {}
        self._extra: dict[str, Any] = {}

    def feed(self, data: bytes) -> bool:
        """Take the next bytes. True once the stream has said that it is done."""
        buffer = self._buffer
        buffer += data
        if not self._streaming:
            self._streaming = buffer[:200].lstrip(_BOM + b" \r\n").startswith(_STREAM_STARTS)
        if self._streaming and (b"\n" in data or b"\r" in data):
            end = max(buffer.rfind(b"\n"), buffer.rfind(b"\r")) + 1
            lines = bytes(buffer[:end]).removeprefix(_BOM).splitlines()
            del buffer[:end]
            self._read_lines(lines)
        if len(buffer) > limits.REPLY_BYTES:
            raise too_large()
        return self._done

    def end(self) -> None:
        """No more bytes will come. Raises unless the reply was whole."""
        if not self._streaming:
            self.read_completion(read_object(bytes(self._buffer), self._confidential))
        elif self._buffer:
            with suppress(ValueError):  # The last line counts unless it was cut short.
                read_json(bytes(self._buffer).partition(b":")[2])
                self._read_lines([bytes(self._buffer)])
        if self._streaming and self.answer.finish_reason is None:
            raise ProviderError("The stream ended before the reply was complete.", transient=True)
        self.answer.end()

    def read_completion(self, body: dict[str, Any]) -> None:
        self.answer.tokens = read_tokens(body.get("usage"))
        match body.get("choices"):
            case [{"message": dict(message)} as choice, *_]:
                # The reason comes first, since a call whose text was taken is not tried again.
                self._read_finish(choice)
                self.read_message(message)
            case [{"finish_reason": "content_filter"} as choice, *_]:
                self._read_finish(choice)
            case _:
                said = excerpt(orjson.dumps(body).decode(), self._confidential)
                raise ProviderError(f"Its answer has no message under choices: {said}")

    def read_message(self, message: dict[str, Any], *, partial: bool = False) -> None:
        for name, value in message.items():
            if not value and (name != REPORT_FIELD or value != []):
                continue
            if name == "content" and type(value) is str:
                self.answer.add_text(value)
            elif name in ("content", "refusal"):
                self._read_content(value)
            elif name == "tool_calls":
                if not isinstance(value, list):
                    raise ProviderError("Its reply holds tool_calls that are not a list.")
                for fragment in value:
                    self._read_tool_call(fragment, partial)
            elif name not in _READ_FIELDS:
                self._keep(name, value)

    def reasoning(self) -> str:
        # Some servers send the same words under both names.
        apart = next((self._extra_text[n] for n in _REASONING_FIELDS if n in self._extra_text), [])
        return "".join(apart + self.answer.reasoning).strip()

    def history_message(self, step: ModelCall) -> dict[str, Any]:
        """The reply as it is sent back. Some servers refuse a history without their own fields."""
        extra = self._extra | {name: "".join(text) for name, text in self._extra_text.items()}
        message: dict[str, Any] = scrub_json(extra, self._confidential) if extra else {}
        message |= {"role": "assistant", "content": step.reply or (None if step.tool_calls else "")}
        if step.tool_calls:
            message["tool_calls"] = [
                scrub_json(request.extra, self._confidential)
                | {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": _as_history(call.arguments)},
                }
                for call, request in zip(step.tool_calls, self.answer.tool_requests, strict=True)
            ]
        return message

    def _read_lines(self, lines: list[bytes]) -> None:
        """Text that arrived together is handed on as one piece, even if an error follows it."""
        try:
            for line in filter(None, lines):
                self._read_line(line)
        finally:
            self._hand_on_text()

    def _hand_on_text(self) -> None:
        text = "".join(self._plain_text)
        self._plain_text.clear()
        if text:
            self.answer.add_text(text)

    def _read_line(self, line: bytes) -> None:
        if not line.startswith((b"data:", b"error:")) or self._done:
            return
        field, _, data = line.partition(b":")
        if (data := data.strip()) in (b"", b"[DONE]"):
            self._done = bool(data)
            return
        chunk = read_object(data, self._confidential)
        if field == b"error":
            raise error_in_reply(chunk, self._confidential)
        if usage := chunk.get("usage"):
            self.answer.tokens = read_tokens(usage)
        choices = chunk.get("choices")
        if type(choices) is list and choices and type(choice := choices[0]) is dict:
            if type(delta := choice.get("delta")) is dict:
                if type(text := delta.get("content")) is str and _is_only_content(delta):
                    self._plain_text.append(text)
                else:
                    self._hand_on_text()
                    self.read_message(delta, partial=True)
            if choice.get("finish_reason"):
                self._read_finish(choice)

    def _read_finish(self, choice: dict[str, Any]) -> None:
        reason = choice.get("finish_reason")
        if reason == "error":
            raise error_in_reply(choice.get("error"), self._confidential)
        if reason and isinstance(reason, str):
            self.answer.finish_reason = standard_reason(excerpt(reason, self._confidential))
            require_finished(self.answer.finish_reason)

    def _read_content(self, content: Any) -> None:
        match content:
            case str():
                self.answer.add_text(content)
            case list():
                for part in content:
                    self._read_content(part)
            case {"type": "thinking" | "reasoning"}:
                thought = _text_within(content.get("thinking") or content.get("text"))
                self.answer.grow(len(thought))
                self.answer.reasoning.append(thought)
            case {"text": str(text)} | {"refusal": str(text)}:
                self.answer.add_text(text)
            case _:
                raise ProviderError("Its reply holds content that is not text.")

    def _read_tool_call(self, fragment: Any, partial: bool) -> None:
        if not isinstance(fragment, dict):
            raise ProviderError("Its reply holds a tool call that is not an object.")
        self.answer.mark_first_token()
        self.answer.grow(len(orjson.dumps(fragment)))
        requests, fragment = self.answer.tool_requests, dict(fragment)
        index, given_id = fragment.pop("index", None), str(fragment.pop("id", None) or "")
        function = fragment.pop("function", None)
        function = function if isinstance(function, dict) else {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        request = None
        if partial and isinstance(index, int):
            request = self._by_index.get(index)
        elif partial and requests and not (name and not given_id and requests[-1].name):
            request = requests[-1]
        if request is None or (given_id and request.id and given_id != request.id):
            if len(requests) == limits.TOOL_CALLS_PER_STEP:
                raise ProviderError(f"The model asked for over {len(requests)} tool calls at once.")
            requests.append(request := ToolRequest())
            if isinstance(index, int):
                self._by_index[index] = request
        request.id = request.id or given_id
        if name != request.name:
            request.name += name
        if arguments is not None:
            text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
            request.arguments.append(text)
        request.extra |= {key: value for key, value in fragment.items() if value}

    def _keep(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            self.answer.grow(len(value))
            self._extra_text.setdefault(name, []).append(value)
            return
        self.answer.grow(len(orjson.dumps(value)))
        if isinstance(value, list) and isinstance(self._extra.get(name), list):
            self._extra[name] += value
        else:
            self._extra[name] = value


def _is_only_content(delta: dict[str, Any]) -> bool:
    """Some servers repeat the role, and their unused fields as null, in every delta."""
    return len(delta) == 1 or all(
        value is None or name in ("content", "role") for name, value in delta.items()
    )


def _text_within(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_text_within, value))
    return _text_within(value.get("text")) if isinstance(value, dict) else str(value or "")


def _as_history(arguments: str) -> str:
    """Some servers fail on every later call if the history holds unreadable arguments."""
    try:
        return arguments if isinstance(read_json(arguments), dict) else "{}"
    except ValueError:
        return "{}"
