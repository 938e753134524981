"""Lists a server's tools, and calls one. Both raise `OutboundError` if the server fails."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from engine import clock, limits
from engine.environment import RunEnvironment
from engine.formats.json_text import read_json
from engine.mcp_tools.definitions import change_of
from engine.outbound import OutboundError
from engine.schema.mcp_servers import McpServer
from engine.schema.tools import Tool
from engine.scrubbing import scrub

if TYPE_CHECKING:
    from engine.mcp_tools.session import Session

T = TypeVar("T")


@dataclass(frozen=True)
class ToolAnswer:
    result: Any = None
    error: str | None = None


async def list_tools(environment: RunEnvironment, server: McpServer) -> list[dict[str, Any]]:
    async def work(session: "Session") -> list[dict[str, Any]]:
        return [tool async for tool in session.tools()]

    return await _in_session(environment, server, limits.MCP_LIST_SECONDS, work)


async def call_tool(
    environment: RunEnvironment, tool: Tool, arguments: dict[str, Any], warn: Callable[[str], None]
) -> ToolAnswer:
    """Call a pinned tool once, and `warn` if the server no longer defines it as pinned."""
    assert tool.mcp is not None
    name, is_sent = tool.mcp_name, False

    async def work(session: "Session") -> dict[str, Any]:
        nonlocal is_sent
        # The listing also tells the session which arguments the server wants in headers.
        offered = await anext(
            (each async for each in session.tools() if each["name"] == name), None
        )
        # Users may reword a description, and the model never sees the server's.
        if (change := change_of(tool, offered)) and change.parts != ["description"]:
            warn(change.message)
        is_sent = True
        return await session.call(name, arguments)

    try:
        result = await _in_session(environment, tool.mcp, tool.timeout_seconds, work)
    except OutboundError as error:
        outcome = "The call may have taken effect." if is_sent else "The call was not made."
        raise OutboundError(f"{error} {outcome}", sent=is_sent) from None
    text = scrub("\n".join(map(_as_text, result.get("content", ()))), environment.confidential)
    if result.get("isError"):
        return ToolAnswer(error=text.strip() or "The tool reported an error.")
    if result.get("structuredContent") is not None:
        return ToolAnswer(result["structuredContent"])
    try:
        return ToolAnswer(read_json(text) if text.strip() else {"ok": True})
    except ValueError:
        return ToolAnswer(text)


def _as_text(block: dict[str, Any]) -> str:
    """Return a content block's text. Media is named in its place, since a result is JSON."""
    content = block.get("resource", block)
    if "text" in content:
        return str(content["text"])
    return f"[{block.get('type', 'content')}: {content.get('uri') or content.get('mimeType')}]"


async def _in_session(
    environment: RunEnvironment,
    server: McpServer,
    timeout: float,
    work: Callable[["Session"], Awaitable[T]],
) -> T:
    if not _import_session.cache_info().currsize:
        with clock.paused():  # The import takes a second, which other runs must not wait for.
            await asyncio.to_thread(_import_session)
    from engine.mcp_tools.session import in_session

    return await in_session(environment, server, timeout, work)


@cache
def _import_session() -> None:
    import_module("engine.mcp_tools.session")
