"""Sends the `mcp` package's HTTP requests through our outbound client, which guards addresses."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping

import httpx2

from engine import limits
from engine.outbound import Outbound, OutboundError, origin_of

# These describe the bytes on the wire, which the outbound client encodes and decodes itself.
_OF_THE_WIRE = {
    *("host", "connection", "user-agent", "accept-encoding"),
    *("content-length", "content-encoding", "transfer-encoding"),
}


class OutboundTransport(httpx2.AsyncBaseTransport):
    """Serves one session with one server. `headers` go only to that server's origin."""

    def __init__(
        self, outbound: Outbound, url: str, headers: Mapping[str, str], timeout: float
    ) -> None:
        self.failure: OutboundError | None = None
        """The last POST got no whole answer for this reason, which the package does not report."""
        self.status = 0
        """The last POST was answered with this status, which the package does not report either."""
        self._outbound, self._timeout = outbound, timeout
        self._origin = origin_of(str(httpx2.URL(url)))
        self._headers = {name.lower(): value for name, value in headers.items()}
        self._tasks: list[asyncio.Task[None]] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # A session this short has no use for the server's news.
        if origin_of(str(request.url)) != self._origin:
            raise OutboundError("The MCP server redirected to another origin. Use that URL.")
        is_post = request.method == "POST"
        if is_post:
            self.failure, self.status = None, 0
        answer = _Answer()
        task = asyncio.create_task(self._send(request, await request.aread(), answer))
        self._tasks.append(task)
        answer.hang_up = task.cancel
        await answer.begun.wait()
        if answer.error and not answer.status:
            raise answer.error
        if is_post:
            self.status = answer.status
        return httpx2.Response(answer.status, headers=answer.headers, stream=answer)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _send(self, request: httpx2.Request, body: bytes, answer: "_Answer") -> None:
        own = {name: value for name, value in request.headers.items() if name not in _OF_THE_WIRE}
        try:
            response = await self._outbound.request(
                request.method,
                str(request.url),
                headers=self._headers | own,
                body=body or None,
                timeout=self._timeout,
                on_head=answer.begin,
                on_data=answer.take,
            )
            answer.take(response.body)  # The body of a refusal does not go through `on_data`.
        except Exception as error:
            answer.error = error
            if request.method == "POST" and isinstance(error, OutboundError):
                self.failure = error
        finally:
            answer.end()


class _Answer(httpx2.AsyncByteStream):
    """Hands over a body as it arrives, since a server may ask something before it answers."""

    hang_up: Callable[[], object]

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.error: Exception | None = None
        self.begun = asyncio.Event()
        self._pieces: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._size = 0

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.status = status
        self.headers = [
            (name.encode(errors="replace"), value.encode(errors="replace"))
            for name, value in headers.items()
            if name.lower() not in _OF_THE_WIRE
        ]
        self.begun.set()

    def take(self, data: bytes) -> bool:
        self._size += len(data)
        if self._size > limits.REPLY_BYTES:
            most = limits.REPLY_BYTES // limits.MB
            message = f"The MCP server's answer is larger than the limit of {most} MB."
            raise OutboundError(message, sent=True)
        self._pieces.put_nowait(data)
        return False

    def end(self) -> None:
        self._pieces.put_nowait(None)
        self.begun.set()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (data := await self._pieces.get()) is not None:
            yield data
        if self.error:
            raise self.error

    async def aclose(self) -> None:
        self.hang_up()
