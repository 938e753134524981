"""An MCP server on standard input, whose tool says how often it has really run."""

from mcp.server.mcpserver import MCPServer

server, cancelled = MCPServer("shop"), []


@server.tool()
def cancel(order_id: str) -> str:
    cancelled.append(order_id)
    return f"real cancel {len(cancelled)}"


server.run()
