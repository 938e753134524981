"""Opens a session with an MCP server, in whichever version of the protocol the server speaks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, Implementation
from pydantic import BaseModel

from engine import limits
from engine.environment import RunEnvironment
from engine.formats.json_text import read_json
from engine.mcp_tools.transport import OutboundTransport
from engine.outbound import OutboundError
from engine.outbound.calls import resolve_headers
from engine.schema.mcp_servers import McpServer
from engine.scrubbing import scrub, scrub_json
from engine.wording import clip, sentence

T = TypeVar("T")

_ERROR_CHARACTERS = 2000
_SECONDS_TO_CLOSE = 2
_ASKS_FOR_INPUT = "The MCP server asked for more input, which Greenroom cannot give."

# The packages log URLs and what servers send, either of which may hold a secret.
for _name in ("mcp.client", "mcp.shared", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Session:
    """Returns what the server says as plain JSON, with secrets blanked."""

    def __init__(self, client: Client, environment: RunEnvironment) -> None:
        self._client, self._environment = client, environment

    async def tools(self) -> AsyncIterator[dict[str, Any]]:
        cursor, count, size = None, 0, 0
        for _ in range(limits.MCP_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            count, size = count + len(page.tools), size + len(page.model_dump_json())
            if count > limits.MCP_TOOLS or size > limits.MCP_LIST_BYTES:
                break
            for tool in self._plain(page)["tools"]:
                yield tool
            if not (cursor := page.next_cursor):
                return
        raise OutboundError(
            f"The MCP server's list is longer than the limit of {limits.MCP_TOOLS:,} tools, "
            f"{limits.MCP_PAGES} pages or {limits.MCP_LIST_BYTES // limits.MB} MB."
        )

    async def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Send a call once. `Client.call_tool` would send it again after some answers."""
        result = await self._client.session.call_tool(name, arguments, allow_input_required=True)
        if not isinstance(result, CallToolResult):
            raise OutboundError(_ASKS_FOR_INPUT, sent=True)
        return self._plain(result)

    def _plain(self, model: BaseModel) -> dict[str, Any]:
        data = read_json(model.model_dump_json(by_alias=True, exclude_unset=True))
        return dict(scrub_json(data, self._environment.confidential))


async def in_session(
    environment: RunEnvironment,
    server: McpServer,
    timeout: float,
    work: Callable[[Session], Awaitable[T]],
) -> T:
    """Do `work` in a session of its own. Any failure of the server raises `OutboundError`."""
    headers = resolve_headers(environment, server.url, server.headers)
    transport: OutboundTransport | None = None
    results: list[T] = []
    try:
        transport = OutboundTransport(environment.outbound, server.url, headers, timeout)
        async with (
            asyncio.timeout(timeout) as deadline,
            httpx2.AsyncClient(transport=transport, trust_env=False) as http,
            Client(
                streamable_http_client(
                    server.url, http_client=http, max_sse_event_size=limits.REPLY_BYTES
                ),
                client_info=Implementation(name="Greenroom", version="1"),
                cache=None,
                validate_tool_results=False,  # It would run the server's patterns on Python's `re`.
            ) as client,
        ):
            results.append(await work(Session(client, environment)))
            deadline.reschedule(asyncio.get_running_loop().time() + _SECONDS_TO_CLOSE)
    except Exception as error:
        if not results:  # An answer stands even if the session then fails to close.
            message = scrub(_explain(error, transport, timeout), environment.confidential)
            raise OutboundError(clip(message, _ERROR_CHARACTERS)) from None
    if not results:
        raise OutboundError("The MCP server ended the session without an answer.")
    return results[0]


def _explain(error: BaseException, transport: OutboundTransport | None, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OutboundError):
        return str(error)
    if transport is None:
        return "The MCP server's URL is not valid."
    if transport.failure:
        return str(transport.failure)
    if isinstance(error, TimeoutError):
        return f"The MCP server did not finish answering within {timeout:g} seconds."
    if transport.status in (401, 403):
        return f"The MCP server answered HTTP {transport.status}. Check the headers that it needs."
    if transport.status in (404, 405):
        return (
            f"The MCP server answered HTTP {transport.status}. Check the URL, which must serve "
            "streamable HTTP and often ends in /mcp."
        )
    # The package's message for an answer that it cannot parse quotes pieces of that answer.
    if isinstance(error, MCPError) and not error.error.message.startswith("Failed to parse"):
        status = f" with HTTP {transport.status}" if transport.status >= 300 else ""
        return sentence(f"The MCP request failed{status}: {error.error.message}")
    return "The server's answer is not valid MCP."
