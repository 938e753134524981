"""Lists and calls the tools of MCP servers. The `mcp` package is imported on first use."""

from engine.limits import MB

MCP_TOOLS = 1_000
MCP_PAGES = 100
MCP_LIST_BYTES = 10 * MB
MCP_LIST_SECONDS = 30
MCP_SERVERS = 50
