import asyncio
import json
import subprocess
import sys

import pytest
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp_types import InputRequiredResult
from pydantic import BaseModel

from engine.errors import Invalid
from engine.mcp_tools.client import list_tools
from engine.mcp_tools.definitions import as_tools, change_of
from engine.outbound import AllowList, Outbound, OutboundError
from engine.schema.mcp_servers import McpServer
from engine.schema.tools import Tool
from tests.support.actors import calling, obey
from tests.support.mcp_server import ShopServer
from tests.support.run_environment import LocalEnvironment

TOKEN = "Bearer marker-0123456789"


@pytest.fixture(params=[False, True], ids=["stateless", "with a handshake"])
def shop(request):
    with ShopServer(legacy=request.param) as server:
        yield server


@pytest.fixture
def call(player, mock, shop):
    """Makes one live call, and returns its step of the log."""
    mock.answer(obey)
    player.secret("SHOP", shop.origin, TOKEN)

    def make(name, arguments, **settings):
        source = {"url": shop.url, "name": name, "headers": {"Authorization": {"secret": "SHOP"}}}
        tool = {"id": "t", "mcp": source, "effects": "read", "case_runs": "live", **settings}
        run = player.play({"tools": [tool]}, content=calling(("t", arguments)))
        assert "marker" not in json.dumps(run)
        return next(step for step in run["turns"][0]["steps"] if step["type"] == "tool_call")

    return make


def test_a_call_reaches_a_server_of_either_protocol_once_with_its_secret(call, shop):
    step = call("orders.lookup", {"order": "17"})
    assert (step["status"], step["result"]) == ("ok", {"order": "17", "status": "pending"})
    assert 'in its description and argument "order"' in step["warning"]
    assert shop.calls == [("lookup", "17")]
    assert {headers["authorization"] for _, headers in shop.requests} == {TOKEN}
    assert ({"initialize", "DELETE"} <= set(shop.methods())) == shop.legacy

    refused = call("refund", {"amount": 5})
    assert refused["status"] == "error" and "Refused for [secret]" in refused["error"]


def test_a_call_that_fails_is_never_sent_again(call, shop):
    def error(code):
        body = {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": f"No {TOKEN}"}}
        return json.dumps(body).encode()

    answers = [
        (400, error(-32020), "No [secret]"),
        (404, error(-32600), "HTTP 404"),
        (503, b"", "HTTP 503"),
        (200, b"<html>", "not valid MCP"),
        (200, b" " * 3_000_000, "larger than the limit"),
    ]
    for sent, (status, body, said) in enumerate(answers, 1):
        shop.instead_of_a_call = status, body
        step = call("refund", {"amount": 5})
        assert said in step["error"] and step["error"].endswith("may have taken effect.")
        assert shop.methods().count("tools/call") == sent

    shop.instead_of_a_call = None
    assert "within 3 seconds" in call("refund", {"amount": 0}, timeout_seconds=3)["error"]
    assert shop.calls in ([("refund", 0)], [])  # A loaded machine may not get as far as the call.


def test_a_server_that_asks_something_mid_call_is_answered_and_is_not_called_again(call, shop):
    class Confirmation(BaseModel):
        sure: bool

    @shop.mcp.tool()
    async def ask(ctx: Context):
        if not shop.legacy:
            return InputRequiredResult(request_state="again")
        with pytest.raises(MCPError):  # The refusal arrives while the call's stream is open.
            await ctx.elicit("Sure?", Confirmation)
        return "Nobody answered."

    step = call("ask", {})
    assert step["result"] == "Nobody answered." if shop.legacy else "more input" in step["error"]
    assert shop.methods().count("tools/call") == 1


def test_the_address_guard_holds_for_an_mcp_server():
    async def listed(url):
        async with LocalEnvironment({}, {}) as environment:
            await environment.outbound.close()
            environment.outbound = Outbound(AllowList())
            return await list_tools(environment, McpServer(url=url))

    with ShopServer() as shop, pytest.raises(OutboundError, match="GREENROOM_ALLOW_OUTBOUND"):
        asyncio.run(listed(shop.url))
    assert shop.requests == []


def test_any_name_gets_an_id_of_its_own_and_an_unusable_schema_is_skipped():
    names = ["a.b", "a_b", "9lives", "x" * 128, "x" * 127, "show_form", "mine"]
    offered = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    offered.append({"name": "far", "inputSchema": {"$ref": "https://example.com/schema"}})
    tools, skipped = as_tools(McpServer(url="https://shop.example"), offered, [Tool(id="mine")])
    ids = ["a_b", "a_b_2", "mcp_9lives", "x" * 64, "x" * 62 + "_2", "show_form_2", "mine_2"]
    assert [(tool.id, tool.mcp_name) for tool in tools] == list(zip(ids, names, strict=True))
    assert [each.name for each in skipped] == ["far"]
    assert change_of(tools[0], offered[0]) is None


def test_the_order_of_required_arguments_is_no_change_but_requiring_one_is():
    def schema(*required):
        return {"type": "object", "properties": {"a": {}, "b": {}}, "required": list(required)}

    tool = Tool(id="t", mcp={"url": "https://shop.example"}, parameters=schema("a", "b"))
    assert change_of(tool, {"inputSchema": schema("b", "a")}) is None
    assert change_of(tool, {"inputSchema": schema("a")}).parts == ["parameters.b"]


def test_a_tool_has_a_url_or_an_mcp_server_but_not_both():
    with pytest.raises(Invalid, match="url: An MCP tool has its url"):
        Tool.parse({"id": "t", "url": "https://a.example", "mcp": {"url": "https://b.example"}})


def test_the_engine_does_not_import_the_mcp_package_until_it_is_used():
    code = "import sys, engine.play.cases; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
