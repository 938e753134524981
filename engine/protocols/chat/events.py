"""Splits a stream of chat completion chunks into its events.

Parsers that keep to the standard for server-sent events lose text from real servers: some put no
blank line between events or after the last one, and some send an error in a field named `error`.
"""

from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from typing import Any

from engine import limits
from engine.formats.json_text import read_json
from engine.protocols.bodies import BOM, read_object
from engine.protocols.failures import ProviderError, error_in_reply
from engine.protocols.reply_buffer import too_large


class EventStream:
    """Yields each event's JSON object as soon as it is whole, and raises for an error event."""

    def __init__(self, confidential: Sequence[str]) -> None:
        self.done = False
        self._confidential = confidential
        self._rest = bytearray()
        self._after_return = False
        self._unfinished = bytearray()  # It holds an event's data lines until its blank line.

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        # A CR LF that is split between two reads is one line's end, and not a blank line.
        data = data.removeprefix(b"\n") if self._after_return else data
        self._after_return = data.endswith(b"\r")
        rest = self._rest
        rest += data
        lines = []
        if b"\n" in data or b"\r" in data:
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1
            lines = bytes(rest[:end]).removeprefix(BOM).splitlines()
            del rest[:end]
        elif len(rest) > limits.REPLY_BYTES:
            raise too_large()
        return self._read_lines(lines)

    def end(self) -> Iterator[dict[str, Any]]:
        """Yield the last event if nothing ended it, unless it was cut short."""
        yield from self._read_lines([bytes(self._rest)] if self._rest.startswith(b"data:") else [])
        if _is_json(self._unfinished):
            yield from self._read_lines([b""])
        if self._rest.startswith(b"error:") and _is_json(self._rest[6:]):
            yield from self._read_lines([bytes(self._rest)])

    def _read_lines(self, lines: list[bytes]) -> Iterator[dict[str, Any]]:
        for line in lines:
            if not line:
                if self._unfinished:
                    data = bytes(self._unfinished)
                    self._unfinished.clear()
                    yield read_object(data, self._confidential)
            elif line[:5] == b"data:":
                data = line[5:].strip()
                if self._unfinished:
                    self._unfinished += b"\n" + data
                    if len(self._unfinished) > limits.REPLY_BYTES:
                        raise too_large()
                elif data == b"[DONE]":
                    self.done = True
                    return
                elif data and not self.done:
                    try:
                        chunk = read_object(data, self._confidential)
                    except ProviderError:
                        if _is_json(data):
                            raise
                        self._unfinished += data
                    else:
                        yield chunk
            elif line.startswith(b"error:") and line[6:].strip() and not self.done:
                raise error_in_reply(read_object(line[6:], self._confidential), self._confidential)


def _is_json(data: bytes | bytearray) -> bool:
    """Tell whether the data is whole JSON, even if it is nested too deeply to be read."""
    try:
        read_json(data.decode(errors="replace"))
    except ValueError as error:
        return not isinstance(error, JSONDecodeError)
    return True
