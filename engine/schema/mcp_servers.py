"""Defines where an MCP server is, and which of its tools a Spec's tool stands for."""

from pydantic import Field

from engine.schema.base import HttpUrl, Strict, Text
from engine.schema.headers import Headers


class McpServer(Strict):
    url: HttpUrl
    """The server's endpoint for streamable HTTP."""
    headers: Headers = {}


class McpSource(McpServer):
    name: Text | None = Field(None, min_length=1, max_length=200)
    """The tool's name on the server. The default is the tool's `id`."""
