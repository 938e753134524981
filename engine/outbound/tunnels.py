"""Opens connections through the operator's proxy, with CONNECT for both HTTP and HTTPS.

aiohttp's own proxy support hands over the host's name, which would escape the address check.
"""

import asyncio
import re
import socket
from typing import Any

import aiohappyeyeballs
import aiohttp
from aiohttp.client_proto import ResponseHandler

from engine.outbound.addresses import AllowList
from engine.outbound.errors import OutboundError
from engine.outbound.proxy import Proxy, tunnel_targets

_ADDRESSES_TRIED = 3
_LONGEST_ANSWER = 65536
_PROXY = "The operator's proxy (GREENROOM_OUTBOUND_PROXY)"


class TunnelConnector(aiohttp.TCPConnector):
    """Overrides a method that is not public, so check it when you upgrade aiohttp."""

    def __init__(self, proxy: Proxy, allowed: AllowList, **options: Any) -> None:
        super().__init__(**options)
        self._proxy, self._allowed = proxy, allowed

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        host, port = req.url.raw_host or "", req.url.port or 0
        try:
            resolved = [each["host"] for each in await self._resolve_host(host, port, traces)]
        except OSError as error:
            if not self._allowed.names(host, port):
                raise aiohttp.ClientConnectorDNSError(req.connection_key, error) from None
            resolved = []
        targets = tunnel_targets(self._allowed, host, port, resolved)[:_ADDRESSES_TRIED]
        if not targets:  # A direct connection passes the address check, or is refused by it.
            return await super()._create_connection(req, traces, timeout)
        tunnel = await _open_any(self._proxy, targets, port, f"{req.url.host_subcomponent}:{port}")
        context = self._get_ssl_context(req)
        _, protocol = await self._wrap_existing_connection(
            self._factory,
            sock=tunnel,
            ssl=context,
            server_hostname=host.rstrip(".") if context else None,
            req=req,
            timeout=timeout,
        )
        return protocol


async def _open_any(proxy: Proxy, targets: list[str], port: int, place: str) -> socket.socket:
    loop, status = asyncio.get_running_loop(), 0
    try:
        found = await loop.getaddrinfo(proxy.host, proxy.port, type=socket.SOCK_STREAM)
        for target in targets:
            tunnel = await aiohappyeyeballs.start_connection(found)
            try:
                status = await _ask(tunnel, proxy, f"[{target}]" if ":" in target else target, port)
                if 200 <= status < 300:
                    return tunnel
            except BaseException:
                tunnel.close()
                raise
            tunnel.close()
    except OSError:
        message = f"{_PROXY} cannot be reached or did not answer, so {place} was not called."
        raise OutboundError(message, transient=True) from None
    message = f"{_PROXY} answered HTTP {status} when asked to connect to {place}."
    raise OutboundError(message, transient=status >= 500)


async def _ask(tunnel: socket.socket, proxy: Proxy, host: str, port: int) -> int:
    """Ask the proxy to connect, and return the status of its answer."""
    loop = asyncio.get_running_loop()
    lines = [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
    if proxy.authorization:
        lines.append(f"Proxy-Authorization: {proxy.authorization}")
    await loop.sock_sendall(tunnel, "\r\n".join([*lines, "", ""]).encode())
    answer = b""
    while b"\r\n\r\n" not in answer:
        answer += (piece := await loop.sock_recv(tunnel, 4096))
        if not piece or len(answer) > _LONGEST_ANSWER:
            raise ConnectionError
    if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", answer)):
        raise ConnectionError
    return int(status[1])
