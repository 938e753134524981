"""Defines the controls for a provider."""

import json

from dashboard.nested import NAME, Choice, Group, Line, Named, Node, Number, Password

_SERVICES = {
    "OpenAI": "https://api.openai.com/v1",
    "Anthropic": "https://api.anthropic.com/v1",
    "Gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "OpenRouter": "https://openrouter.ai/api/v1",
    "Ollama": "http://127.0.0.1:11434/v1",
}
# Each service's button fills these values into the form.
PRESETS = [
    (label, json.dumps({"name": label.lower(), "base_url": url}))
    for label, url in _SERVICES.items()
]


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
