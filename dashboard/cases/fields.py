"""Defines the controls of the case form."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.cases.expectations import expectations
from dashboard.cases.retyping import LAID_OUT_FOR
from dashboard.cases.script import CONVERSATION, script_nodes
from dashboard.nested import (
    ABSENT,
    NAME,
    Choice,
    Group,
    Line,
    Lines,
    Named,
    Node,
    Number,
    Paragraph,
    Rows,
    Value,
    pairs,
)
from dashboard.nested.evaluations import evaluations
from dashboard.nested.node import FormState
from dashboard.nested.stubs import stub_rules
from engine import limits
from engine.schema.spec import Spec

Data = dict[str, Any]

_TYPES = {
    "runner": "Runner: one call",
    "streaming": "Streaming: one streamed call",
    "conversation": "Conversation: several turns",
}


@dataclass
class Tags(Line):
    """Tags are separated by commas, or by line breaks if one of them holds a comma."""

    def text_of(self, value: Any) -> str:
        return "".join(f"{tag}\n" for tag in value) if "," in "".join(value) else ", ".join(value)

    def value_of(self, text: str, path: str) -> Any:
        return list(filter(None, map(str.strip, text.split("\n" if "\n" in text else ","))))


@dataclass
class YesOrNo(Choice):
    def value_of(self, text: str, path: str) -> Any:
        return text == "true"


@dataclass
class CaseType(Choice):
    """This also posts the type that was rendered, which says which controls hold the messages."""

    def draw(self, state: FormState, name: str) -> SafeString:
        hidden = '{}<input type="hidden" name="{}" value="{}">'
        return format_html(hidden, super().draw(state, name), LAID_OUT_FOR, state.texts[name])


def case_nodes(spec: Spec, secrets: list[str], data: Data, posted: Collection[str]) -> list[Node]:
    """Return the controls. Those that neither the draft nor the case uses are folded away."""
    tools = [tool.id for tool in spec.tools]
    said, history = script_nodes(spec, data, posted)
    acts = tools or spec.sandbox or spec.built_in_tools or spec.guards.input or spec.guards.output
    answers = {"true": "Approve", "false": "Decline"}
    return [
        Line("name", "Name", size="part", placeholder="refunds after the customer confirms"),
        CaseType("test_type", "Type", _TYPES, default="runner", size="short"),
        Tags("tags", "Tags", size="part", trim=False, placeholder="refunds, smoke"),
        *said,
        Paragraph(
            "simulated_scenario",
            "Scenario",
            placeholder="You want your money back for order 17.",
            help="Optional. After the scripted messages, a simulated user pursues this.",
            size="part",
            when=CONVERSATION,
        ),
        Number(
            "max_conversation_turns",
            "Turns at most",
            placeholder=str(limits.DEFAULT_CONVERSATION_TURNS),
            size="short",
            when=CONVERSATION,
        ),
        Value(
            "setup",
            "Sandbox starts from",
            rows=3,
            code=True,
            placeholder='{"orders": {"17": "pending"}}',
            help="JSON. Leave it empty to start from the draft's own setup.",
            more=spec.sandbox is None,
        ),
        evaluations(tools, secrets, help="What the replies must be like."),
        expectations(spec, "Expectations", help="What the assistant must do.", more=not acts),
        _stubs(tools),
        pairs(
            "approve",
            "Approval cards",
            _answer_name(spec, "Tool", spec.approvals),
            YesOrNo("value", "Answer", answers, default="true", size="part"),
            blank=True,
            noun="answer",
            help="Without an answer, the run ends as waiting."
            if spec.target.runs_in_users_process
            else "Without an answer, a user's card is declined and an operator's is approved.",
            more=not spec.approvals,
        ),
        pairs(
            "inputs",
            "Form inputs",
            _answer_name(spec, "Input", spec.inputs),
            Line("value", "Value", size="part"),
            noun="input",
            help="What the user fills in when a form is shown.",
            more=not spec.inputs,
        ),
        Number("repeats", "Repeats", placeholder="1", size="short", more=True),
        Number("min_pass_rate", "Share that must pass", placeholder="1", size="short", more=True),
        pairs(
            "variables",
            "Variables",
            Line(NAME, "Variable", size="part", code=True, suggestions=list(spec.variables)),
            Paragraph("value", "Value", size="part", rows=1),
            noun="variable",
            help="Values for the prompt's placeholders, in place of the draft's own.",
            more=True,
        ),
        history,
        stub_rules(spec, help="Answers by argument, in sequence or with an error.", more=True),
        _replies(),
        Lines("previous_names", "Earlier names, one on each line", rows=1, more=True),
    ]


def _answer_name(spec: Spec, label: str, names: Collection[str]) -> Choice | Line:
    """Offer the Spec's names. An attached agent asks under names that only its code knows."""
    if spec.target.runs_in_users_process:
        return Line(NAME, label, size="part")
    return Choice(NAME, label, list(names), size="part")


def _stubs(tools: list[str]) -> Named:
    field, value = Line(NAME, "Field", size="part"), Value("value", "Value", size="part")
    kinds = {"fields": "Fields", "value": "Text or JSON"}
    row = [
        Choice(NAME, "Tool", tools, size="part"),
        Choice("kind", "Answers with", kinds, default="fields", size="part"),
        pairs("result", "", field, value, noun="field", when=("kind", ["fields"]), inline=True),
        Value("result", "Result", name="value", rows=2, code=True, when=("kind", ["value"])),
    ]
    return Named(
        "stubs",
        "Tool results",
        Group(nodes=row),
        help="What the model gets in place of a real call.",
        noun="result",
        boxed=True,
        more=not tools,
        unpack=lambda result: {
            "kind": "fields" if isinstance(result, dict) else "value",
            "result": result,
        },
        pack=lambda row: row.get("result", "" if row.get("kind") == "value" else {}),
    )


def _replies() -> Group:
    reply = Group(
        nodes=[Paragraph("text", "Reply", rows=1)],
        split=lambda text: {"text": text},
        join=lambda row: row.get("text", ""),
    )
    who = {"model": "The model", "script": "A stand-in, with fixed replies"}
    return Group(
        "replies",
        "Who replies",
        nodes=[
            Choice("by", "Replies come from", who, default="model", size="short"),
            Rows(
                "texts",
                "",
                reply,
                noun="reply",
                ordered=True,
                empty="With no reply, the case fails if the model would be asked.",
                when=("by", ["script"]),
            ),
        ],
        split=lambda texts: {"by": "script", "texts": texts},
        join=lambda group: group.get("texts", []) if group.get("by") == "script" else ABSENT,
        more=True,
    )
