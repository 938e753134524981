"""Lists, pins, stubs and calls the tools of a real MCP server."""

import pytest
import yaml

from tests.support.actors import calling, obey
from tests.support.dashboard import home
from tests.support.forms import Form
from tests.support.mcp_server import ShopServer
from tests.support.team import SPEC, errors

LIST, CHECK = "assistants/bot/mcp-tools", "assistants/bot/mcp-tools/check"
HEADERS = {"Authorization": {"secret": "SHOP"}}
LOOKUP = calling(("orders_lookup", {"order": "17"}))


@pytest.fixture
def shop(team):
    with ShopServer() as server:
        secret = {"name": "SHOP", "origin": server.origin, "value": "Bearer marker-0123456789"}
        team.ok("POST", "secrets", secret)
        team.assistant()
        yield server


def pin(team, shop):
    tools = team.ok("POST", LIST, {"url": shop.url, "headers": HEADERS})["tools"]
    team.assistant(tools=tools)
    return tools


def test_the_server_gets_no_call_from_a_test_and_one_from_a_production_turn(team, mock, shop):
    lookup, _ = pin(team, shop)
    assert lookup["mcp"] == {"url": shop.url, "headers": HEADERS, "name": "orders.lookup"}
    assert not lookup.keys() & {"effects", "case_runs"}  # The server claims that it only reads.

    shop.requests.clear()
    mock.answer(obey)
    team.case(content=LOOKUP, expect={"tool:orders_lookup": {"order": "17"}})
    assert team.suite()["status"] == "passed"
    assert shop.requests == []

    team.publish()
    turn = team.ok("POST", "assistants/bot/run", {"content": LOOKUP})
    assert shop.calls == [("lookup", "17")]
    assert "pending" in mock.requests[-1].body["messages"][-1]["content"]
    assert team.ended("runs", {"id": turn["run"]})["warnings"] == []


def test_a_changed_or_removed_definition_is_reported_and_the_draft_keeps_its_own(team, shop):
    tools = pin(team, shop)
    assert team.ok("POST", CHECK, {}) == {"checked": 2, "changes": [], "unreachable": []}
    shop.change_lookup()
    shop.mcp.remove_tool("refund")
    changes = team.with_scopes("test").ok("POST", CHECK, {})["changes"]
    assert [(each["id"], each["change"], each["parts"]) for each in changes] == [
        ("orders_lookup", "changed", ["description", "parameters.order", "parameters.verbose"]),
        ("refund", "removed", []),
    ]
    assert team.read("assistants/bot/draft")["tools"] == tools


def test_a_secret_stays_with_its_origin_and_a_test_key_reaches_nothing_new(team, mock, shop):
    refused = errors(team.post(LIST, json={"url": mock.origin, "headers": HEADERS}))
    assert "is sent only to" in refused["headers.Authorization"] and mock.requests == []
    elsewhere = {"id": "t", "mcp": {"url": mock.origin, "headers": HEADERS}}
    [problem] = team.assistant(tools=[elsewhere])["problems"]
    assert problem["field"] == "tools.0.mcp.headers.Authorization"

    tester, server = team.with_scopes("test"), {"url": shop.url, "headers": HEADERS}
    live = {"id": "t", "mcp": server, "effects": "read", "case_runs": "live"}
    inline = {"spec": SPEC | {"tools": [live]}, "tests": [{"name": "a", "content": "Hi"}]}
    assert "write scope" in errors(tester.post(LIST, json=server))["url"]
    assert "write scope" in errors(tester.post(CHECK, json={"tools": [live]}))["tools"]
    assert "spec.tools.0.case_runs" in errors(tester.post("assistants/bot/suite-runs", json=inline))
    assert shop.requests == []
    assert "HTTP 404" in errors(team.post(LIST, json={"url": f"{shop.origin}/wrong"}))["url"]


def test_the_command_pins_into_the_file_or_the_draft_and_notices_a_change(team, cli, shop):
    secret = ("--secret-header", "Authorization=SHOP")
    cli("mcp", "pin", shop.url, "--all", "--assistant", "bot", *secret)
    assert len(team.read("assistants/bot/draft")["tools"]) == 2

    spec = "  # Mine.\n  provider: main\n  model: m\n  prompt: Help.\n"
    cli.write("greenroom.yaml", f"assistant: new\nspec:\n{spec}")
    assert "offers no nothing" in cli("mcp", "pin", shop.url, "nothing", code=2).err
    cli("mcp", "pin", shop.url, "orders.lookup", *secret)
    cli("mcp", "check")
    text = cli.read("greenroom.yaml")
    cli.write("greenroom.yaml", text.replace("id: orders_lookup", "id: find"))

    shop.change_lookup()
    assert "definition of find differs" in cli("mcp", "check", code=1).out
    assert "changed" in cli("mcp", "list", shop.url).out
    cli("mcp", "pin", shop.url, "find")
    cli("mcp", "check")
    [tool] = yaml.safe_load(text := cli.read("greenroom.yaml"))["spec"]["tools"]
    assert (tool["id"], tool["mcp"]["headers"]) == ("find", HEADERS) and "# Mine." in text


def test_the_tools_form_keeps_a_pinned_tool_whole(team, visit, shop):
    lookup, refund = pin(team, shop)
    Form(visit(team), f"{home(team)}/assistants/bot/draft/tools").saved({"tools.0.effects": "read"})
    assert team.read("assistants/bot/draft")["tools"] == [lookup | {"effects": "read"}, refund]


@pytest.mark.browser
def test_the_dashboard_lists_pins_and_says_what_has_changed(team, browse, shop):
    page = browse(team)
    page.goto(f"{team.server_url}{home(team)}/assistants/bot/draft/tools")
    page.get_by_text("Add tools from an MCP server").click()
    page.get_by_label("Server URL").fill(shop.url)
    page.get_by_role("button", name="List tools").click()
    page.get_by_label("orders.lookup").check()
    page.get_by_role("button", name="Pin the ticked tools").click()
    page.get_by_text("1 pinned MCP tool matches").wait_for()

    shop.change_lookup()
    page.reload()
    page.get_by_role("link", name="Review").wait_for()
    page.get_by_role("link", name="Review").click()
    page.get_by_label("orders.lookup").check()
    page.get_by_role("button", name="Pin the ticked tools").click()
    page.get_by_text("1 pinned MCP tool matches").wait_for()
    [tool] = team.read("assistants/bot/draft")["tools"]
    assert "verbose" in tool["parameters"]["properties"]
