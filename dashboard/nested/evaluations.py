"""Defines the controls for an evaluation of any type, in a case, a Spec or a guard."""

from collections.abc import Sequence
from typing import Any

from dashboard.nested.groups import NAME, Group, Named, Rows
from dashboard.nested.leaves import Checkbox, Choice, Line, Lines, Number, Paragraph, Value
from dashboard.nested.matchers import wanted_json, wanted_values
from dashboard.nested.node import Node

TYPES = {
    "contains": "Contains",
    "contains_any": "Contains any of",
    "contains_all": "Contains all of",
    "equals": "Equals",
    "starts_with": "Starts with",
    "ends_with": "Ends with",
    "regex": "Matches a pattern",
    "judge": "Judged by a model",
    "grounded": "Is grounded in its sources",
    "similar": "Is similar in meaning to",
    "number": "Holds a number",
    "json": "Is JSON",
    "word_count": "Word count",
    "tool_sequence": "Calls tools in order",
    "http": "Passes your own HTTP check",
    "python": "Passes your own Python check",
    "latency_ms": "Answers in time",
    "first_token_ms": "Starts answering in time",
    "tokens": "Stays within tokens",
    "cost": "Stays within cost",
    "baseline": "Matches the baseline",
}
_TEXT = "contains contains_any contains_all equals starts_with ends_with regex"
_EXACT = "Quotes, dashes, spaces and emphasis count, and {{braces}} are not filled in."
_REPLIES = {
    "any": "Any reply",
    "last": "The last reply",
    "every": "Every reply",
    "first_response": "The first response, tool calls included",
}
_ORDER = {"in_order": "Are allowed", "exact": "Fail the check"}
_LIKENESS = {"exact": "Every call, in order", "structural": "Ignoring repeated loops"}
_BOUNDS = {"warn": "Warn", "fail": "Fail", "ignore": "Ignore it"}


def headers(secrets: Sequence[str], **options: Any) -> Named:
    name = Line(NAME, "Header", size="part", placeholder="Authorization")
    kinds = {"text": "Plain text", "secret": "A secret"}
    hint = "" if secrets else "An owner adds secrets under Workspace."
    row = [
        name,
        Choice("kind", "Holds", kinds, default="text", size="short"),
        Line("text", "Value", size="part", when=("kind", ["text"]), inline=True),
        Choice("secret", "Secret", secrets, size="part", when=("kind", ["secret"]), help=hint),
    ]
    return Named(
        "headers",
        "Headers",
        Group(nodes=row),
        noun="header",
        unpack=lambda value: (
            {"text": value} if isinstance(value, str) else value | {"kind": "secret"}
        ),
        pack=lambda row: (
            {"secret": row.get("secret", "")}
            if row.get("kind") == "secret"
            else row.get("text", "")
        ),
        **options,
    )


def evaluation(tools: Sequence[str], secrets: Sequence[str], *, guard: bool = False) -> list[Node]:
    """Return one evaluation's controls. A guard's has no name and no choice of replies."""
    types = {
        key: label for key, label in TYPES.items() if not (guard and key in ("baseline", "python"))
    }
    of = _of_types
    nodes = [
        Choice("type", "Check", types, default="contains", size="short"),
        Line("value", "Text", trim=False, **of("contains equals starts_with ends_with similar")),
        Lines("value", "Texts, one on each line", name="texts", **of("contains_any contains_all")),
        Line("value", "Pattern", name="pattern", code=True, trim=False, **of("regex")),
        Number("value", "Number", name="number", **of("number")),
        Number("tolerance", "Give or take", placeholder="0", **of("number")),
        Paragraph(
            "rubric", "Rubric", placeholder="Stays polite, and promises nothing.", **of("judge")
        ),
        Line("url", "URL", **of("http")),
        Line("function", "Function in --checks", code=True, **of("python")),
        Number("min", "At least", **of("word_count")),
        Number("max", "At most", **of("word_count tokens")),
        Number("max", "Milliseconds at most", name="ms", **of("latency_ms first_token_ms")),
        Number("max", "USD at most", name="usd", **of("cost")),
        Choice("mode", "Other calls", _ORDER, default="in_order", **of("tool_sequence")),
        Choice("mode", "Compare", _LIKENESS, name="likeness", default="exact", **of("baseline")),
        Choice("bounds", "On unusual time or tokens", _BOUNDS, default="warn", **of("baseline")),
        Paragraph("reason", "Why it could not be imported", **of("unsupported")),
        _calls(tools),
        Checkbox("negate", "Must not hold" if not guard else "Does not hold", size="short"),
        Paragraph("reference", "A right answer", **of("judge", more=True)),
        headers(secrets, when=("type", ["http"]), more=True),
        Number("min_count", "Times at least", **of("contains", more=True)),
        Number("max_count", "Times at most", **of("contains", more=True)),
        wanted_json("value", "Must hold", name="json", when=("type", ["json"]), more=True),
        Value("schema", "JSON Schema", rows=3, code=True, **of("json", more=True)),
        Checkbox("anywhere", "May stand among other text", **of("json", more=True)),
        Number(
            "threshold",
            "Least score, from 0 to 1",
            **of("judge grounded http python similar", more=True),
        ),
        Number("tolerance", "Leeway", name="leeway", placeholder="0.25", **of("baseline", True)),
        Checkbox(
            "exact", "Exactly as typed", help=_EXACT, **of(f"{_TEXT} json similar judge", True)
        ),
        Line("path", "Field of a JSON reply", placeholder="order.status", **of(_TEXT, more=True)),
    ]
    if not guard:
        on_replies = of(f"{_TEXT} number json word_count similar", more=True)
        nodes.append(Choice("applies_to", "Applies to", _REPLIES, default="any", **on_replies))
        nodes.append(Line("name", "Name in results", size="part", more=True))
    return [
        *nodes,
        Checkbox("ignore_case", "Ignore letter case", when=("type", _TEXT.split()), size="short"),
    ]


def evaluations(tools: Sequence[str], secrets: Sequence[str], **options: Any) -> Rows:
    row = Group(nodes=evaluation(tools, secrets), join=_with_calls)
    return Rows("evaluations", "Evaluations", row, noun="evaluation", boxed=True, **options)


def condition(key: str, label: str, tools: Sequence[str], secrets: Sequence[str]) -> Group:
    return Group(key, label, evaluation(tools, secrets, guard=True), join=_with_calls)


def _with_calls(data: dict[str, Any]) -> dict[str, Any]:
    """Keep an empty list of calls, because a `tool_sequence` of no calls is a valid check."""
    return data | {"value": data.get("value", [])} if data.get("type") == "tool_sequence" else data


def _of_types(types: str, more: bool = False) -> dict[str, Any]:
    return {"when": ("type", types.split()), "size": "part", "more": more}


def _calls(tools: Sequence[str]) -> Rows:
    row = Group(
        nodes=[
            Line("tool", "Tool", suggestions=tools, code=True),
            wanted_values("args", "", noun="argument"),
        ],
        split=lambda call: {"tool": call} if isinstance(call, str) else dict(call),
        join=lambda call: call if "args" in call else call.get("tool", ""),
    )
    when = ("type", ["tool_sequence"])
    return Rows(
        "value", "Calls", row, name="calls", noun="call", ordered=True, boxed=True, when=when
    )
