"""Defines the controls for stub rules, which say what a tool answers in a test."""

from typing import Any

from dashboard.nested.groups import NAME, Group, Named, Rows, pairs
from dashboard.nested.leaves import Choice, Line, Number, Value
from dashboard.nested.matchers import text_arguments, wanted_values
from engine.schema.spec import Spec

_KINDS = {"fields": "Fields", "value": "Text or JSON", "error": "An error"}


def stub_rules(spec: Spec, label: str = "Stub rules", **options: Any) -> Named:
    texts = text_arguments(spec)

    def wants_text(path: str) -> bool:
        steps = path.split(".")
        return (steps[1], steps[-1]) in texts

    field, value = Line(NAME, "Field", size="part"), Value("value", "Value", size="part")
    rule = [
        wanted_values("when", "When", wants_text=wants_text, noun="condition", empty="Any call."),
        Choice("kind", "Answer with", _KINDS, default="fields", size="part"),
        Number("times", "Times", placeholder="Always", size="short"),
        pairs("result", "", field, value, noun="field", when=("kind", ["fields"])),
        Value("result", "Result", name="value", rows=2, code=True, when=("kind", ["value"])),
        Line("error", "Error", when=("kind", ["error"])),
    ]
    rules = Group(nodes=rule, split=_with_kind, join=_without_kind)
    return pairs(
        "stub_rules",
        label,
        Choice(NAME, "Tool", [tool.id for tool in spec.tools]),
        Rows("value", "", rules, noun="rule", ordered=True, boxed=True),
        blank=[],
        noun="stubbed tool",
        title=NAME,
        **options,
    )


def _with_kind(rule: dict[str, Any]) -> dict[str, Any]:
    result = rule.get("result")
    kind = "fields" if isinstance(result, dict) and result else "value"
    return rule | {"kind": "error" if "error" in rule else kind}


def _without_kind(rule: dict[str, Any]) -> dict[str, Any]:
    if rule.pop("kind", None) == "error":
        rule.setdefault("error", "")
    return rule
