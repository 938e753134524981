"""Fills promptfoo's placeholders. Only names are looked up: no template logic ever runs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from engine import limits
from engine.errors import Invalid
from engine.wording import clip

# `| dump` only quotes a value for a JSON prompt.
_NAME = re.compile(r"\s*+([A-Za-z_]\w*+)((?:\.\w++)*+)\s*+(\|\s*+dump\s*+)?")
_OPENING = re.compile(r"\{[{%#]")
_RAW = re.compile(r"\{%\s*+raw\s*+%\}")
_END_RAW = re.compile(r"\{%\s*+endraw\s*+%\}")
_CLOSING = {"{{": "}}", "{%": "%}", "{#": "#}"}
_DEEPEST = 20
_PLACEHOLDER_COST = 16


class Unsupported(Exception):
    """A promptfoo feature cannot be converted. The message is a clause that says why."""


class ExpansionBudget:
    """Limits the text that placeholders produce over a whole import, since variables can multiply
    each other.
    """

    def __init__(self) -> None:
        self._left = limits.IMPORT_EXPANDED_BYTES

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            most = limits.IMPORT_EXPANDED_BYTES // limits.MB
            raise Invalid.at("file", f"Filled in, the cases pass {most} MB.", "too_large")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else as_json(value)


def as_json(value: Any) -> str:
    try:
        return orjson.dumps(value, default=float).decode()
    except TypeError:
        return str(value)  # The value is a whole number beyond 64 bits.


class TemplateContext:
    """Holds one test's variables, which may refer to each other."""

    def __init__(self, variables: Mapping[str, Any], budget: ExpansionBudget) -> None:
        self.variables, self._budget = variables, budget
        self.undefined: dict[str, None] = {}
        self._filled: dict[str, Any] = {}
        self._open: list[str] = []

    @property
    def used(self) -> Iterable[str]:
        """Return the variables that were looked up so far."""
        return self._filled.keys()

    def value(self, name: str) -> Any:
        if name in self._filled:
            return self._filled[name]
        if name in ("env", "_conversation") and name not in self.variables:
            raise Unsupported(f"{name} is only known while promptfoo runs")
        if name in self._open or len(self._open) > _DEEPEST:
            raise Unsupported(f"the variable {clip(name)} is defined by way of itself")
        if name not in self.variables:
            self.undefined[name] = None
        value = self.variables.get(name)
        if isinstance(value, Unsupported):
            raise Unsupported(*value.args)
        self._open.append(name)
        try:
            self._filled[name] = self.fill(value) if isinstance(value, str) else value
        finally:
            self._open.pop()
        return self._filled[name]

    def fill_within(self, value: Any) -> Any:
        self._budget.spend(_PLACEHOLDER_COST)
        if isinstance(value, dict):
            return {key: self.fill_within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill_within(item) for item in value]
        return self.fill(value) if isinstance(value, str) else value

    def fill(self, template: str) -> str:
        self._budget.spend(len(template))
        pieces, at = [], 0
        while opening := _OPENING.search(template, at):
            end = template.find(_CLOSING[opening[0]], opening.end())
            if end < 0:
                break
            pieces.append(template[at : opening.start()])
            tag, at = template[opening.start() : end + 2], end + 2
            if _RAW.fullmatch(tag) and (closing := _END_RAW.search(template, at)):
                pieces.append(template[at : closing.start()])
                at = closing.end()
            elif opening[0] != "{#":
                pieces.append(self._look_up(tag))
                self._budget.spend(len(pieces[-1]) + _PLACEHOLDER_COST)
        return "".join([*pieces, template[at:]])

    def _look_up(self, tag: str) -> str:
        found = _NAME.fullmatch(tag[2:-2]) if tag.startswith("{{") else None
        if found is None:
            raise Unsupported(f"{clip(tag, 80)} is template logic, which never runs")
        value = self.value(found[1])
        for key in found[2].split(".")[1:]:
            if not isinstance(value, dict) or key not in value:
                raise Unsupported(f"{clip(tag, 80)} names no field of an object")
            value = value[key]
        return as_json(value) if found[3] else as_text(value)
