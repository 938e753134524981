"""Defines the controls for the sandbox."""

from typing import Any

from dashboard.assistants.sections.offers import Offers
from dashboard.nested import ABSENT, Choice, Group, Line, Node, Number, Value
from dashboard.nested.evaluations import headers

_KINDS = {
    "none": "No sandbox",
    "url": "A sandbox at a URL",
    "attached": "A Python class, attached with --sandbox",
}


def sandbox(offers: Offers) -> list[Node]:
    at_url, either = ("kind", ["url"]), ("kind", ["url", "attached"])
    nodes = [
        Choice("kind", "Sandbox", _KINDS, default="none"),
        Line(
            "url",
            "URL",
            when=at_url,
            placeholder="https://fake.example",
            help="It gets POSTs at /start, /call and /end below this URL.",
        ),
        Line(
            "revision",
            "Revision",
            when=either,
            help="Such as a commit. When it changes, earlier results no longer count.",
        ),
        Value(
            "setup",
            "Starts from",
            rows=4,
            code=True,
            when=either,
            placeholder='{"orders": {"17": "pending"}}',
            help="JSON. It applies on the bench, and in cases that have no setup of their own.",
        ),
        headers(offers.secrets, when=at_url),
        Number("timeout_seconds", "Seconds to wait", placeholder="30", when=at_url, size="short"),
    ]
    return [Group("sandbox", "", nodes, split=_with_kind, join=_without_kind)]


def _with_kind(sandbox: dict[str, Any]) -> dict[str, Any]:
    return sandbox | {"kind": "attached" if sandbox.get("attached") else "url"}


def _without_kind(sandbox: dict[str, Any]) -> Any:
    kind = sandbox.pop("kind", "none")
    if kind == "none":
        return ABSENT
    sandbox["attached"] = kind == "attached"
    return sandbox if sandbox["attached"] else {"url": "", **sandbox}
