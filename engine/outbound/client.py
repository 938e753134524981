"""Provides the HTTP client. It checks each address as the socket opens, so a host name cannot
resolve elsewhere between the check and the connection.

aiohttp is slow to import, and most processes that import this package never make a client.
"""

import asyncio
import errno
import io
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from yarl import URL

from engine import limits
from engine.clock import Arrivals
from engine.formats.decoding import decode_body
from engine.outbound.addresses import AllowList
from engine.outbound.errors import OutboundError
from engine.outbound.proxy import Proxy

if TYPE_CHECKING:
    import aiohttp

_REDIRECTS = (301, 302, 303, 307, 308)
_UNKNOWN_ISSUER = (18, 19, 20)  # These are OpenSSL's codes for a chain with no trusted root.


class _NotAllowed(OSError):
    pass


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return decode_body(self.body, self.headers.get("Content-Type", ""))


class Outbound:
    """The HTTP client of one event loop. All tenants share it, so it keeps no cookies."""

    def __init__(self, allowed: AllowList, proxy: Proxy | None = None) -> None:
        import_module("aiohttp")  # Now, or it would count towards the first call's latency.
        self._allowed, self._proxy = allowed, proxy
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        timeout: float,
        max_bytes: int = limits.REPLY_BYTES,
        follow_redirects: bool = False,
        on_head: Callable[[int, Mapping[str, str]], None] | None = None,
        on_data: Callable[[bytes], bool] | None = None,
    ) -> Response:
        """Send a request. `timeout` covers all of it, and `max_bytes` counts decompressed bytes.

        A redirect is followed as a bare GET, so no credential goes with it. `on_data` takes the
        body of a 2xx answer as it arrives, in place of `body`, and returns True when it has all.
        It must bound what it keeps, since it is fed up to `limits.STREAM_BYTES`.

        `on_head` takes the status and the headers before the body is read.

        Only a fetch, which is what `follow_redirects` marks, is sent again after a disconnect.
        """
        target = _parse(url)
        middlewares = None if method == "POST" or follow_redirects else (_send_once,)
        try:
            async with asyncio.timeout(timeout):
                for _ in range(limits.REDIRECTS + 1):
                    async with self._session(target).request(
                        method,
                        target,
                        headers=headers,
                        params=params,
                        data=io.BytesIO(body) if body and len(body) > limits.MB else body,
                        allow_redirects=False,
                        middlewares=middlewares,
                    ) as answer:
                        onward = follow_redirects and answer.status in _REDIRECTS
                        if not onward or "Location" not in answer.headers:
                            if on_head:
                                on_head(answer.status, answer.headers)
                            return await _read(answer, max_bytes, on_data)
                        target = _parse(answer.headers["Location"], relative_to=target)
                        method, headers, params, body = "GET", None, None, None
        except TimeoutError:
            message = f"{_place(target)} did not finish answering within {timeout:g} seconds."
            raise OutboundError(message, transient=True, sent=True) from None
        except Exception as error:
            if explained := _explain(error, _place(target)):
                raise explained from None
            raise
        raise OutboundError(f"{_place(target)} redirected more than {limits.REDIRECTS} times.")

    def _session(self, url: URL) -> "aiohttp.ClientSession":
        guarded = not self._allowed.names(url.raw_host or "", url.port or 0)
        if guarded not in self._sessions:
            import aiohttp

            self._sessions[guarded] = aiohttp.ClientSession(
                connector=self._connector(guarded),
                response_class=_timed_response(),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Greenroom"},
                timeout=aiohttp.ClientTimeout(),
                trust_env=False,
                max_field_size=65536,
            )
        return self._sessions[guarded]

    def _connector(self, guarded: bool) -> "aiohttp.TCPConnector":
        import aiohttp

        from engine.outbound.tunnels import TunnelConnector

        factory = self._open_socket if guarded else None
        if self._proxy:
            return TunnelConnector(self._proxy, self._allowed, limit=0, socket_factory=factory)
        return aiohttp.TCPConnector(limit=0, socket_factory=factory)

    def _open_socket(self, address_info: "aiohttp.AddrInfoType") -> socket.socket:
        family, kind, protocol, _, address = address_info
        if not self._allowed.permits(address[0], address[1]):
            raise _NotAllowed(errno.EACCES, "not allowed")
        return socket.socket(family, kind, protocol)


@cache
def _timed_response() -> "type[aiohttp.ClientResponse]":
    import aiohttp

    class TimedResponse(aiohttp.ClientResponse):
        """Keeps hold of the socket, which aiohttp releases once the body has arrived."""

        async def start(self, connection: "aiohttp.connector.Connection") -> aiohttp.ClientResponse:
            self.arrivals = Arrivals(connection.transport)
            return await super().start(connection)

    return TimedResponse


async def _send_once(
    request: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType"
) -> "aiohttp.ClientResponse":
    """Stop aiohttp from repeating a GET, PUT or DELETE on which the server may have acted."""
    import aiohttp

    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _parse(url: str, relative_to: URL | None = None) -> URL:
    with suppress(ValueError):
        parsed = relative_to.join(URL(url)) if relative_to else URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            return parsed
    subject = f"The redirect from {_place(relative_to)}" if relative_to else "The address"
    raise OutboundError(f"{subject} is not a valid http:// or https:// URL.")


def _place(url: URL) -> str:
    """Return the host and port, which are all that errors name: a path may hold a token."""
    return f"{url.host_subcomponent}:{url.port}"


async def _read(
    answer: "aiohttp.ClientResponse", max_bytes: int, on_data: Callable[[bytes], bool] | None
) -> Response:
    if answer.status >= 300:
        on_data = None
    elif on_data:
        max_bytes = limits.STREAM_BYTES
    pieces, size = [], 0
    while piece := await answer.content.readany():
        answer.arrivals.note()  # type: ignore[attr-defined]
        size += len(piece)
        if size > max_bytes:
            raise OutboundError(
                f"The answer from {_place(answer.url)} is larger than the limit of "
                f"{max_bytes / limits.MB:g} MB.",
                sent=True,
            )
        if on_data is None:
            pieces.append(piece)
        elif on_data(piece):
            if not answer.content.is_eof():
                # The connection can be used again only once the body has ended.
                with suppress(TimeoutError):
                    await asyncio.wait_for(answer.content.wait_eof(), 0.05)
            break
        if size > limits.MB // 4:
            await asyncio.sleep(0)  # Buffered data is read without a pause, starving other runs.
    return Response(answer.status, answer.headers, b"".join(pieces))


def _explain(error: Exception, place: str) -> OutboundError | None:
    """Explain a failure in plain words, without quoting anything that was sent or received."""
    import aiohttp

    match error:
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "it is not valid")
            is_unknown = getattr(error.certificate_error, "verify_code", 0) in _UNKNOWN_ISSUER
            hint = " The server's operator can trust a private CA with SSL_CERT_FILE." * is_unknown
            return OutboundError(f"The TLS certificate of {place} was not accepted: {why}.{hint}")
        case aiohttp.ClientConnectorError(os_error=_NotAllowed()):
            return OutboundError(
                f"{place} is not on the public internet, so it was not called. The server's "
                f'operator can allow it by adding "{place}" to GREENROOM_ALLOW_OUTBOUND.'
            )
        case aiohttp.ClientConnectorError(os_error=ssl.SSLError()):
            return OutboundError(f"TLS failed with {place}. Should the URL start with http://?")
        case aiohttp.ClientConnectorDNSError():
            transient = error.os_error.errno == socket.EAI_AGAIN
            return OutboundError(f"The host name of {place} was not found.", transient=transient)
        case aiohttp.ClientConnectorError():
            refused = error.os_error.errno == errno.ECONNREFUSED
            why = "the connection was refused" if refused else "it cannot be reached"
            return OutboundError(f"Could not connect to {place}: {why}.", transient=True)
        case aiohttp.InvalidURL() | UnicodeError():
            return OutboundError(f"{place} is not a valid address.")
        case aiohttp.ClientResponseError():
            return OutboundError(f"{place} did not answer in valid HTTP.", sent=True)
        case aiohttp.ClientError() | aiohttp.http.HttpProcessingError():
            message = f"The connection to {place} broke before the answer was complete."
            return OutboundError(message, transient=True, sent=True)
        case ValueError() if "header" in str(error).lower():
            return OutboundError(f"A header for {place} holds a line break or a control character.")
    return None
