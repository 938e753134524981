"""Defines the controls for a provider."""

import json

from assistants import presets
from dashboard.nested import NAME, Choice, Group, Line, Named, Node, Number, Password
from dashboard.nested.evaluations import headers
from engine.protocols.registry import default_protocol
from workspaces.models import Secret, Workspace


def _values(preset: presets.Preset) -> str:
    """Leave the protocol to the base URL where that gives the same, since the URL may be edited."""
    protocol = "" if preset.protocol == default_protocol(preset.base_url) else preset.protocol
    return json.dumps({"name": preset.name, "base_url": preset.base_url, "protocol": protocol})


# Each service's button fills these values into the form.
PRESETS = [(preset.label, _values(preset)) for preset in presets.PRESETS.values()]


def connection_nodes(*, has_key: bool = False) -> list[Node]:
    kept = "A key is stored. Leave this empty to keep it."
    return [
        Line("name", "Name", help="Assistants choose the provider by this name."),
        Line("base_url", "Base URL", help="It usually ends in /v1."),
        Password(
            "api_key",
            "API key",
            help=kept
            if has_key
            else "Stored encrypted, and never shown. A local server may need none.",
        ),
    ]


def protocol_node(*, is_new: bool = False) -> Node:
    options = {
        "chat": "Chat Completions",
        "responses": "OpenAI Responses",
        "messages": "Anthropic Messages",
    }
    return Choice(
        "protocol",
        "Protocol",
        options={"": "Choose by the base URL"} | options if is_new else options,
        help="OpenAI and Anthropic have their own. Most other servers speak Chat Completions.",
    )


def headers_node(workspace: Workspace) -> Node:
    names = Secret.objects.of(workspace).order_by("name").values_list("name", flat=True)
    return headers(
        list(names), help="Sent with every call. All members can read plain text, but no secret."
    )


def limit_nodes() -> list[Node]:
    price = [
        Line(NAME, "Model", size="part"),
        Line("input", "Input", size="short"),
        Line("output", "Output", size="short"),
    ]
    return [
        Named(
            "prices",
            "Prices",
            Group(nodes=price),
            noun="price",
            help="In USD per million tokens. Well-known models need none. Give 0 for a free one.",
        ),
        Number("max_concurrency", "Runs at once", placeholder="20", size="short"),
        Number("requests_per_minute", "Calls a minute", placeholder="No limit", size="short"),
        Number("max_retries", "Retries", placeholder="2", size="short"),
        Number("timeout_seconds", "Time-out in seconds", placeholder="120", size="short"),
    ]
