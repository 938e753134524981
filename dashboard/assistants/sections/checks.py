"""Defines the controls for guards, and for the evaluations and stub rules that cases share."""

from dataclasses import replace

from dashboard.assistants.sections.offers import Offers
from dashboard.nested import Choice, Group, Line, Node, Number, Rows
from dashboard.nested.evaluations import condition, evaluations
from dashboard.nested.stubs import stub_rules
from engine.schema.guards import DEFAULT_REPLY

_ON_INPUT = {"block": "Block the message", "redact": "Hide what matched"}
_ON_OUTPUT = {"replace": "Replace the reply", "regenerate": "Ask the model again"}


def guards(offers: Offers) -> list[Node]:
    def stage(key: str, about: str, *actions: Node) -> Rows:
        when = condition("when", "Acts when this check holds", offers.tools, offers.secrets)
        row = Group(nodes=[Line("name", "Name"), when, *actions])
        label, noun = f"{key.capitalize()} guards", f"{key} guard"
        return Rows(key, label, row, noun=noun, title="name", ordered=True, help=about)

    reply = Line("reply", "Reply instead", placeholder=DEFAULT_REPLY, size="part", trim=False)
    again = ("action", ["regenerate"])
    nodes = [
        stage(
            "input",
            "They read each message before the model does.",
            Choice("action", "Action", _ON_INPUT, default="block", size="short"),
            replace(reply, when=("action", ["block"])),
        ),
        stage(
            "output",
            "They read each reply before the user does.",
            Choice("action", "Action", _ON_OUTPUT, default="replace", size="short"),
            Number("max_regenerations", "Times", placeholder="2", size="short", when=again),
            reply,
        ),
        Number("max_message_length", "Longest message", placeholder="No limit", size="short"),
        Number("max_turns", "Most turns", placeholder="No limit", size="short"),
        replace(reply, key="limit_reply", label="Reply past a limit"),
    ]
    return [Group("guards", "", nodes)]


def shared_evaluations(offers: Offers) -> list[Node]:
    rows = evaluations(offers.tools, offers.secrets, empty="No shared evaluations yet.")
    revision = Line(
        "checks_revision",
        "Revision of the Python checks",
        help="--checks sets this. When it changes, earlier results no longer count.",
        more=True,
    )
    return [replace(rows, label=""), revision]


def shared_stub_rules(offers: Offers) -> list[Node]:
    empty = "No rules yet." if offers.spec.tools else "Add a tool first."
    return [stub_rules(offers.spec, "", empty=empty)]
