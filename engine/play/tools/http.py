"""Makes tool calls for real, at a URL or on an MCP server."""

import asyncio

from engine import clock
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.logs.steps import ToolCall
from engine.mcp_tools.client import call_tool
from engine.outbound import OutboundError
from engine.outbound.calls import resolve_headers, send_json
from engine.play.context import PlayContext
from engine.schema.tools import Tool

_AT_ONCE = 8
_ERROR_CHARACTERS = 2000


async def send_all(context: PlayContext, requests: list[tuple[Tool, ToolCall]]) -> None:
    """Make the calls side by side. A failure is the call's answer, and is never retried."""
    for tool, call in requests:
        try:
            resolve_headers(context.calls.environment, str(tool.server.url), tool.server.headers)
        except RunError as error:  # The model cannot mend a missing secret, so the run stops.
            call.error = str(error)
            raise
    slots = asyncio.Semaphore(_AT_ONCE)

    async def send(tool: Tool, call: ToolCall) -> float:
        await _send(context, tool, call, slots)
        return clock.now()

    async with asyncio.TaskGroup() as group:
        ends = [group.create_task(send(tool, call)) for tool, call in requests]
    if ends:
        clock.leave_out_since(max(end.result() for end in ends))


async def _send(context: PlayContext, tool: Tool, call: ToolCall, slots: asyncio.Semaphore) -> None:
    async with slots:
        call.status, call.mode = "error", "live"
        call.error = "The run ended before the tool answered. The call may have taken effect."
        started = clock.now()
        try:
            await (_call_mcp if tool.mcp else _call_url)(context, tool, call)
        except OutboundError as error:
            call.error = str(error)
            context.warn(f"The tool {tool.id} gave no answer. {error}")
        finally:
            call.duration_ms = clock.milliseconds_since(started)


async def _call_mcp(context: PlayContext, tool: Tool, call: ToolCall) -> None:
    def warn(message: str) -> None:
        call.warning = message
        context.warn(message)

    answer = await call_tool(context.calls.environment, tool, call.arguments, warn)
    if answer.error is None:
        call.status, call.error, call.result = "ok", None, answer.result
    else:
        call.error = answer.error[:_ERROR_CHARACTERS]


async def _call_url(context: PlayContext, tool: Tool, call: ToolCall) -> None:
    status, text = await send_json(
        context.calls.environment,
        tool.method,
        str(tool.url),
        headers=tool.headers,
        payload=call.arguments,
        timeout=tool.timeout_seconds,
    )
    if not 200 <= status < 300:
        call.error = f"The tool answered HTTP {status}. {text[:_ERROR_CHARACTERS]}".strip()
        return
    call.status, call.error = "ok", None
    try:
        call.result = read_json(text) if text.strip() else {"ok": True}
    except ValueError:
        call.result = text
