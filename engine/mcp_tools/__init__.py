"""Lists and calls the tools of MCP servers. The `mcp` package is imported on first use."""
