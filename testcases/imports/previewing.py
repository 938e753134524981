"""Describes a case for an import's preview, with the values that will be checked as
they were read.
"""

from collections.abc import Iterator
from typing import Any

from engine.wording import show

_SHOWN_CHARACTERS = 300
_MAIN = ("value", "reference", "rubric")


def described_checks(case: dict[str, Any]) -> list[str]:
    lines = [_evaluation(check) for check in case.get("evaluations", ())]
    for part in (case, *case.get("transcript", ())):
        lines += _pairs(part.get("expect", {}))
    return lines


def _evaluation(check: dict[str, Any]) -> str:
    kind = f"not {check['type']}" if check.get("negate") else check["type"]
    values = [show(check[key], _SHOWN_CHARACTERS) for key in _MAIN if key in check]
    others = {k: v for k, v in check.items() if k not in (*_MAIN, "type", "name", "negate")}
    return f"{kind} {', '.join([*values, *_pairs(others)])}".strip()


def _pairs(fields: dict[str, Any]) -> Iterator[str]:
    return (f"{key}: {show(value, _SHOWN_CHARACTERS)}" for key, value in fields.items())
