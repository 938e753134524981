"""Lists an MCP server's tools, pins the chosen ones, and says when they have changed."""

from typing import Any

import orjson
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from api.deferred import DeferredResponse
from assistants.drafts import draft_of
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.assistants.sections.offers import Offers
from dashboard.nested import Line, NestedForm
from dashboard.nested.evaluations import headers
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.schema.tools import Tool
from engine.wording import counted
from runs.mcp_tools import ListedTools, McpCheck, McpListing, ToolLister, pin_tools, servers_of


@page(get="write", post="write")
def choose(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    draft = draft_of(assistant)
    known = {server.url: server.dump() for server in servers_of(draft.tools)}
    nodes = [
        Line("url", "Server URL", placeholder="https://shop.example/mcp", suggestions=list(known)),
        headers(Offers.of(assistant.workspace_id, draft).secrets),
    ]
    server = known.get(request.GET.get("url", ""), {})
    form = NestedForm(nodes, server, request.POST or None)
    if request.htmx and form.is_bound:
        return _listing(request, assistant, form, {tool.id: tool for tool in draft.tools})
    if form.is_bound:
        try:
            chosen = _chosen(request)
            pin_tools(request.actor, assistant, chosen)
            messages.success(request, f"Pinned {counted(len(chosen), 'tool')}.")
            return redirect("draft-section", assistant.slug, "tools")
        except Invalid as error:
            form.problems += map(str, error.problems)
    context = {"tab": "Assistant", "form": form, "lists_at_once": bool(server)}
    return render(request, "mcp_tools/choose.html", context)


@page(get="write")
def changes(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    lister = ToolLister(request.actor, assistant, McpCheck())
    address = reverse("mcp-tools", args=[assistant.slug])

    async def respond() -> HttpResponse:
        context = {"found": await lister.checked(), "address": address}
        return HttpResponse(render_to_string("mcp_tools/changes.html", context))

    return DeferredResponse(respond)


def _chosen(request: PageRequest) -> list[Tool]:
    """Read the ticked definitions. They are posted whole, so what is pinned is what was shown."""
    if not (ticked := request.POST.getlist("tool")):
        raise Invalid.at("", "List the server's tools, and tick those to pin.")
    try:
        return [Tool.parse(read_json(text)) for text in ticked]
    except ValueError:
        raise Invalid.at("", "A tool's definition is damaged. List the tools again.") from None


def _listing(
    request: PageRequest, assistant: Assistant, form: NestedForm, existing: dict[str, Tool]
) -> HttpResponseBase:
    def refused(error: Invalid) -> HttpResponse:
        problems = [
            str(each) if each.code != "mcp_failed" else each.message for each in error.problems
        ]
        context = {"problems": problems or ["Give each header a name of its own."]}
        return HttpResponse(render_to_string("mcp_tools/listing.html", context))

    try:
        lister = ToolLister(request.actor, assistant, McpListing.parse(form.read()))
    except Invalid as error:
        return refused(error)

    async def respond() -> HttpResponse:
        try:
            listed = await lister.listed()
        except Invalid as error:
            return refused(error)
        context = {"listed": listed, "rows": _rows(listed, existing)}
        return HttpResponse(render_to_string("mcp_tools/listing.html", context))

    return DeferredResponse(respond)


def _rows(listed: ListedTools, existing: dict[str, Tool]) -> list[dict[str, Any]]:
    changed = {change.id: change for change in listed.changes}
    return [
        {
            "tool": tool,
            "posted": orjson.dumps(tool).decode(),
            "pinned": existing.get(tool["id"]),
            "change": changed.get(tool["id"]),
        }
        for tool in listed.tools
    ]
