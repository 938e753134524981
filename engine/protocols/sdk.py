"""Runs a vendor's SDK on top of our outbound client.

The SDK encodes the request and decodes the stream. Its transport passes on nothing but the body:
the address and the headers are always the provider's. So no key, organisation, header or proxy
that the SDK takes from the operator's environment can reach a tenant's request, and the address
guard, the deadline and the retries are the same as for every other call.
"""

import asyncio
import json
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from engine import clock, limits
from engine.formats.json_text import read_json
from engine.protocols.base import Body, ModelProtocol, Post, Reader
from engine.protocols.bodies import ended_early, read_object, starts_a_stream
from engine.protocols.failures import ProviderError, error_in_reply
from engine.protocols.reply_buffer import ReplyBuffer, too_large

# An SDK insists on an address and a key. Neither of these is ever sent.
UNUSED_URL, UNUSED_KEY = "http://provider.invalid", "unused"
# A connection can be used again only once the body has ended, which is worth a short wait.
_SECONDS_FOR_THE_END = 0.05
# An import takes a second or two. One thread does it once, while other runs go on.
_importer = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sdk")


class EventReader(Reader):
    """Reads an answer that is either one JSON object or the events that an SDK decoded."""

    def __init__(self, reply: ReplyBuffer, confidential: Sequence[str]) -> None:
        super().__init__(reply, confidential)
        self.streamed = False
        self._body = bytearray()

    @abstractmethod
    def read_whole(self, answer: dict[str, Any]) -> None:
        """Read an answer that was not streamed."""

    @abstractmethod
    def read_event(self, event: dict[str, Any]) -> bool:
        """Read the next event, and return True if it is the last."""

    def feed(self, data: bytes) -> bool:
        self._body += data
        if len(self._body) > limits.REPLY_BYTES:
            raise too_large()
        return False

    def end(self) -> None:
        if not self.streamed:
            self.read_whole(read_object(bytes(self._body), self.confidential))
        elif self.reply.finish_reason is None:
            raise ended_early()
        self.reply.end()


@dataclass(frozen=True)
class Sdk:
    client: Any
    stream_class: Any
    error_class: type[Exception]
    """The SDK raises this for an error event, with the event in its `body`."""


class SdkProtocol(ModelProtocol):
    @abstractmethod
    def import_sdk(self, http_client: Any) -> Sdk:
        """Import the SDK, and make a client that has no retries of its own."""

    @cached_property
    def _loading(self) -> Future[Sdk]:
        return _importer.submit(lambda: self.import_sdk(_http_client()))

    async def load(self) -> None:
        if not self._loading.done():
            # The import is shared, so a run that is cancelled must not cancel it.
            await asyncio.shield(asyncio.wrap_future(self._loading))

    async def deliver(self, post: Post, body: Body, reader: EventReader) -> None:
        sdk, pipe = self._loading.result(), _Pipe(post)
        token = _current_pipe.set(pipe)
        try:
            # The typed methods would build a model for each event, at many times the CPU.
            stream = await sdk.client.post(
                self.path, body=body, cast_to=object, stream=True, stream_cls=sdk.stream_class
            )
            async with stream:
                if await pipe.holds_events():
                    await _read_events(stream, reader, pipe, sdk.error_class)
                else:
                    async for data in pipe.pieces():
                        reader.feed(data)
            await pipe.finish()
        finally:
            _current_pipe.reset(token)
            pipe.cancel()


async def _read_events(
    stream: Any, reader: EventReader, pipe: "_Pipe", error_class: type[Exception]
) -> None:
    reader.streamed = True
    try:
        async for event in stream:
            if not pipe.is_complete:
                # Our own parser bounds the nesting and mends lone surrogates, unlike the SDK's.
                checked = read_object(json.dumps(event).encode(), reader.confidential)
                pipe.is_complete = reader.read_event(checked)
    except error_class as error:
        said = json.dumps({"error": getattr(error, "body", None) or str(error)})
        raise error_in_reply(_innermost(said), reader.confidential) from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        raise ProviderError("Its stream holds an event that is not valid JSON.") from None


def _innermost(said: str) -> Any:
    """Unwrap an error event, which one SDK hands over whole and the other from its `error` on."""
    try:
        error = read_json(said)["error"]
    except ValueError:
        return said
    return error if isinstance(error, dict) and "error" in error else {"error": error}


class _Pipe:
    """Hands the bytes that the outbound client pushes to an SDK, which pulls them."""

    def __init__(self, post: Post) -> None:
        self.is_complete = False
        self._post = post
        self._queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._start = b""
        self._ended = False
        self._since_last_event = 0

    def send(self, body: bytes) -> None:
        self._task = asyncio.create_task(self._post(body, self._take))
        clock.share_with(self._task)
        self._task.add_done_callback(self._on_end)

    async def holds_events(self) -> bool:
        """Tell a stream from a JSON object or an error page by its first bytes."""
        while len(self._start.lstrip()) < 6 and (data := await self._next()):
            self._start += data
        return starts_a_stream(self._start.lstrip())

    async def pieces(self) -> AsyncIterator[bytes]:
        yield self._start
        while not self.is_complete and (data := await self._next()):
            yield data

    async def finish(self) -> None:
        """Raise the request's error, unless the last event came before it."""
        if not self.is_complete:
            await self._task
        elif not self._task.done():
            await asyncio.wait([self._task], timeout=_SECONDS_FOR_THE_END)

    def cancel(self) -> None:
        if hasattr(self, "_task"):
            self._task.cancel()

    async def _next(self) -> bytes | None:
        data = None if self._ended else await self._queue.get()
        self._ended = data is None
        return data

    def _take(self, data: bytes) -> bool:
        # The SDKs keep an event of any size in memory until it ends.
        ends_an_event = b"\n\n" in data or b"\r\n\r\n" in data
        self._since_last_event = 0 if ends_an_event else self._since_last_event + len(data)
        if self._since_last_event > limits.REPLY_BYTES:
            raise too_large()
        self._queue.put_nowait(data)
        return self.is_complete

    def _on_end(self, task: "asyncio.Future[None]") -> None:
        if not task.cancelled():
            task.exception()  # Otherwise asyncio logs an error that came after the last event.
        self._queue.put_nowait(None)


_current_pipe: ContextVar[_Pipe] = ContextVar("pipe")


def _http_client() -> Any:
    """Make the client that an SDK sends through. It holds no connection, so loops can share it."""
    import httpx2

    class PipedBytes(httpx2.AsyncByteStream):
        def __init__(self, pipe: _Pipe) -> None:
            self._pipe = pipe

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self._pipe.pieces()

    class OutboundTransport(httpx2.AsyncBaseTransport):
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            # A refusal is raised by `_Pipe.finish`, so the SDK never sees a status to act on.
            pipe = _current_pipe.get()
            pipe.send(await request.aread())
            return httpx2.Response(200, stream=PipedBytes(pipe))

    return httpx2.AsyncClient(transport=OutboundTransport(), trust_env=False)
