"""Defines the controls for a model's parameters. Text that looks like a number must be one."""

import re
from dataclasses import dataclass
from typing import Any

from assistants.parameters import NUMERIC
from dashboard.nested import NAME, Line, Node, Number, Value, pairs

_SUGGESTED = [*NUMERIC, "reasoning_effort", "stop", "response_format", "tool_choice"]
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
