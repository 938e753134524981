"""Lists the tools of an MCP server, and checks the pinned ones against their servers."""

from django.http import HttpResponse

from api.deferred import DeferredResponse
from api.resource import Resource, json_response, operation
from runs.mcp_tools import CheckedTools, ListedTools, McpCheck, McpListing, ToolLister


class McpTools(Resource):
    @operation("write", "test", body=McpListing, returns=ListedTools)
    def post(self, slug: str, body: McpListing) -> DeferredResponse:
        """List an MCP server's tools

        Nothing is stored. To pin a tool, add it to the draft's `tools`. A server that cannot be
        listed gives 400 with the code `mcp_failed`.
        """
        lister = ToolLister(self.actor, self.assistant(slug), body)

        async def respond() -> HttpResponse:
            return json_response(await lister.listed())

        return DeferredResponse(respond)


class CheckMcpTools(Resource):
    @operation("write", "test", body=McpCheck, returns=CheckedTools)
    def post(self, slug: str, body: McpCheck) -> DeferredResponse:
        """Compare pinned MCP tools with their servers' definitions"""
        lister = ToolLister(self.actor, self.assistant(slug), body)

        async def respond() -> HttpResponse:
            return json_response(await lister.checked())

        return DeferredResponse(respond)
