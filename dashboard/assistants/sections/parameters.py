"""A model's parameters. Providers refuse a number that is sent as text, so none is saved so."""

import re
from dataclasses import dataclass
from typing import Any

from dashboard.nested import NAME, Line, Node, Number, Value, pairs
from engine.errors import Invalid, Problem
from engine.schema.spec import Spec

_NUMERIC = [
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "seed"),
    *("frequency_penalty", "presence_penalty"),
]
_SUGGESTED = [*_NUMERIC, "reasoning_effort", "stop", "response_format", "tool_choice"]
_MEANT_AS_A_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")


@dataclass
class _Parameter(Value):
    def value_of(self, text: str, path: str) -> Any:
        if _MEANT_AS_A_NUMBER.fullmatch(text):
            return Number().value_of(text, path)
        return super().value_of(text, path)


def parameters(**options: Any) -> Node:
    name = Line(NAME, "Parameter", code=True, size="part", suggestions=_SUGGESTED)
    value = _Parameter("value", "Value", size="part")
    return pairs("parameters", "Parameters", name, value, noun="parameter", **options)


def require_numbers(before: Spec, after: Spec) -> None:
    """Refuse an edit that makes a numeric parameter text. One that was stored so is left alone."""
    old = _texts(before)
    advice = "Must be a number, such as 1500 or 0.7, without commas or quotes."
    if problems := [
        Problem(at, advice) for at, text in _texts(after).items() if text != old.get(at)
    ]:
        raise Invalid(problems)


def _texts(spec: Spec) -> dict[str, str]:
    choices = {"": spec, "judge.": spec.judge, "simulator.": spec.simulator}
    return {
        f"{prefix}parameters.{name}": value
        for prefix, choice in choices.items()
        for name, value in choice.parameters.items()
        if name in _NUMERIC and isinstance(value, str)
    }
