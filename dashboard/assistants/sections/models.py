"""Defines the controls for the prompt and model, the test models, and an agent."""

from typing import Any

from dashboard.assistants.sections.offers import Offers
from dashboard.assistants.sections.parameters import parameters
from dashboard.nested import ABSENT, NAME, Choice, Group, Line, Node, Paragraph, Value, pairs
from dashboard.nested.evaluations import headers

_ROLES = {
    "judge": ("Judge", "Reads a conversation, and scores it against a rubric."),
    "simulator": ("Simulated user", "Plays the user in a case that has a scenario."),
    "embeddings": ("Embeddings", "Measures how close two texts are in meaning."),
}
_AGENTS = {
    "none": "The prompt and model",
    "url": "An agent at an OpenAI-compatible URL",
    "json": "An agent at a URL, with JSON of its own",
    "attached": "An agent attached with greenroom attach",
}


def prompt(offers: Offers) -> list[Node]:
    return [
        Choice("provider", "Provider", offers.providers, size="part"),
        Line("model", "Model", suggestions=offers.models, size="part"),
        Paragraph("prompt", "Prompt", rows=9, help="Write {{NAME}} where a variable goes."),
        pairs(
            "variables",
            "Variables",
            Line(NAME, "Variable", code=True, size="part", placeholder="SHOP"),
            Line("value", "Default value", trim=False, size="part"),
            noun="variable",
            help="A case or a production call can give other values.",
        ),
        parameters(help="Sent with each call. Nothing is sent that is not set here."),
    ]


def roles(offers: Offers) -> list[Node]:
    own = "The assistant's own"
    providers = {"": own} | {name: name for name in offers.providers}
    nodes = [
        Choice("provider", "Provider", providers, size="part"),
        Line("model", "Model", suggestions=offers.models, size="part", placeholder=own),
        parameters(more=True),
    ]
    return [Group(key, label, nodes, help=about) for key, (label, about) in _ROLES.items()]


def agent(offers: Offers) -> list[Node]:
    at_url, own_json = ("kind", ["url", "json"]), ("kind", ["json"])
    nodes = [
        Choice("kind", "Who answers", _AGENTS, default="none"),
        Line(
            "url",
            "URL",
            when=at_url,
            placeholder="https://staging.example/v1",
            help="The base URL if it is OpenAI-compatible, and otherwise the whole URL.",
        ),
        Value(
            "request",
            "Request",
            rows=4,
            code=True,
            when=own_json,
            placeholder='{"text": "{{message}}", "session": "{{conversation_id}}"}',
            help="JSON. Its texts may hold {{message}}, {{messages}}, {{conversation_id}} and "
            "variables.",
        ),
        Line("reply", "Path to the reply", when=own_json, placeholder="data.answer", size="part"),
        Line(
            "tool_calls",
            "Path to its tool calls",
            when=own_json,
            placeholder="data.calls",
            size="part",
        ),
        Line(
            "revision",
            "Revision",
            when=("kind", ["url", "json", "attached"]),
            help="Such as a commit. When it changes, earlier results no longer count.",
        ),
        headers(offers.secrets, when=at_url),
    ]
    return [Group("agent", "", nodes, split=_with_kind, join=_without_kind)]


def _with_kind(agent: dict[str, Any]) -> dict[str, Any]:
    at_url = "json" if agent.get("request") is not None else "url"
    return agent | {"kind": "attached" if agent.get("attached") else at_url}


def _without_kind(agent: dict[str, Any]) -> Any:
    kind = agent.pop("kind", "none")
    if kind == "none":
        return ABSENT
    if kind == "json":
        agent.setdefault("request", "")
    agent["attached"] = kind == "attached"
    return agent if agent["attached"] else {"url": "", **agent}
