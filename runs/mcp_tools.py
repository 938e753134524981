"""Lists an MCP server's tools for pinning, and checks pinned ones against their servers."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from assistants.drafts import draft_of, editing, save_draft
from assistants.models import Assistant
from assistants.readiness import Readiness, secrets_sent_by
from engine import limits
from engine.errors import Invalid, RunError
from engine.hashing import content_hash
from engine.mcp_tools.client import list_tools
from engine.mcp_tools.definitions import SkippedTool, ToolChange, as_tools, change_of, pinned_from
from engine.schema.base import Strict
from engine.schema.mcp_servers import McpServer
from engine.schema.spec import Spec
from engine.schema.tools import Tool
from runs.environment import WorkspaceEnvironment, WorkspaceResources
from workspaces.actors import Actor
from workspaces.outbound import new_outbound


class McpCheck(Strict):
    tools: list[Tool] | None = Field(None, max_length=limits.MCP_TOOLS)
    """These tools, such as a suite file's, are compared in place of the draft's."""


class McpListing(McpCheck, McpServer):
    pass


class ListedTools(BaseModel):
    tools: list[dict[str, Any]]
    """Each is ready for a Spec's `tools`. One that is pinned already keeps its id and settings."""
    changes: list[ToolChange]
    skipped: list[SkippedTool]


@dataclass(frozen=True)
class UnreachableServer:
    url: str
    message: str


class CheckedTools(BaseModel):
    checked: int
    """This many pinned tools were compared with their servers' definitions."""
    changes: list[ToolChange]
    unreachable: list[UnreachableServer]


class ToolLister:
    """Reads the database when it is made, so that its coroutines need no connection."""

    def __init__(self, actor: Actor, assistant: Assistant, asked: McpCheck) -> None:
        stored = draft_of(assistant).tools
        self._tools = stored if asked.tools is None else asked.tools
        self._reach = WorkspaceResources.of(actor.workspace)
        if isinstance(asked, McpListing):
            self._servers = [McpServer(url=asked.url, headers=asked.headers)]
            uses = secrets_sent_by("", asked)
            if problems := Readiness(actor.workspace.id).secret_problems(uses):
                raise Invalid(problems)
        else:
            self._servers = servers_of(self._tools)
        if len(self._servers) > limits.MCP_SERVERS:
            raise Invalid.at("tools", f"At most {limits.MCP_SERVERS} MCP servers can be checked.")
        known = servers_of(stored)
        if "write" not in actor.scopes and any(each not in known for each in self._servers):
            raise Invalid.at(
                "url" if isinstance(asked, McpListing) else "tools",
                "Without the write scope, only an MCP server that the stored draft names, with "
                "the same headers, can be listed. Push its tools first.",
            )

    async def listed(self) -> ListedTools:
        [server] = self._servers
        try:
            async with self._environment() as environment:
                offered = await list_tools(environment, server)
        except RunError as error:
            raise Invalid.at("url", str(error), "mcp_failed") from None
        tools, skipped = await asyncio.to_thread(as_tools, server, offered, self._tools)
        changes = _changes(pinned_from(server.url, self._tools), offered)
        return ListedTools(tools=[tool.dump() for tool in tools], changes=changes, skipped=skipped)

    async def checked(self) -> CheckedTools:
        async with self._environment() as environment:
            listings = (list_tools(environment, server) for server in self._servers)
            answers = await asyncio.gather(*listings, return_exceptions=True)
        found = CheckedTools(checked=0, changes=[], unreachable=[])
        for server, answer in zip(self._servers, answers, strict=True):
            if isinstance(answer, RunError):
                found.unreachable.append(UnreachableServer(server.url, str(answer)))
            elif isinstance(answer, BaseException):
                raise answer
            else:
                own = [tool for tool in self._tools if servers_of([tool]) == [server]]
                found.checked += len(own)
                found.changes += _changes(own, answer)
        return found

    @asynccontextmanager
    async def _environment(self) -> AsyncIterator[WorkspaceEnvironment]:
        outbound = await asyncio.to_thread(new_outbound)
        try:
            yield WorkspaceEnvironment(self._reach, outbound)
        finally:
            await outbound.close()


def servers_of(tools: Iterable[Tool]) -> list[McpServer]:
    servers = (McpServer(url=t.mcp.url, headers=t.mcp.headers) for t in tools if t.mcp)
    return list({content_hash(server.dump()): server for server in servers}.values())


def pin_tools(actor: Actor, assistant: Assistant, chosen: Sequence[Tool]) -> None:
    """Add the tools to the draft. One that is pinned already takes only the new definition."""
    with editing(assistant):
        draft = draft_of(assistant)
        tools = list(draft.tools)
        places = {(t.mcp.url, t.mcp_name): place for place, t in enumerate(tools) if t.mcp}
        for tool in chosen:
            if tool.mcp is None:
                raise Invalid.at("mcp", "This field is required.", "required")
            if (place := places.get((tool.mcp.url, tool.mcp_name))) is None:
                tools.append(tool)
            else:
                fresh = {key: getattr(tool, key) for key in ("description", "parameters", "mcp")}
                tools[place] = tools[place].model_copy(update=fresh)
        spec = Spec.parse(draft.dump() | {"tools": [tool.dump() for tool in tools]})
        save_draft(actor, assistant, spec)


def _changes(pinned: Iterable[Tool], offered: Sequence[dict[str, Any]]) -> list[ToolChange]:
    by_name = {each["name"]: each for each in offered}
    return [change for tool in pinned if (change := change_of(tool, by_name.get(tool.mcp_name)))]
