"""Turns whatever an agent or a tool gives into JSON that the server takes."""

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

# The server takes 64 levels, and an answer's own frame uses some of them.
_DEEPEST = 48


def to_json(value: Any, depth: int = 0) -> Any:
    """Copy a value as JSON. Whatever has no form in JSON becomes its text."""
    if isinstance(value, enum.Enum):
        return to_json(value.value, depth)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int | float):
        return value if abs(value) < 2**63 and math.isfinite(value) else str(value)
    if depth >= _DEEPEST:
        return "…"
    if isinstance(value, Mapping):
        return {to_json(str(key)): to_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [to_json(item, depth + 1) for item in value]
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return to_json(value.model_dump(), depth + 1)
        if dataclasses.is_dataclass(value):
            fields = dataclasses.fields(value)
            return to_json({field.name: getattr(value, field.name) for field in fields}, depth)
    return to_json(str(value))


def as_text(value: Any) -> str | None:
    """Return text as it is, and write a structured value as JSON, which checks can read."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(to_json(value), ensure_ascii=False)
