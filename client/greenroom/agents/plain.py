"""Turns whatever an agent or a tool gives into JSON that the server takes."""

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

# The server takes 64 levels, and an answer's own frame uses some of them.
_DEEPEST = 48


def plain(value: Any, depth: int = 0) -> Any:
    """What has no form in JSON becomes its text."""
    if isinstance(value, enum.Enum):
        return plain(value.value, depth)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int | float):
        return value if abs(value) < 2**63 and math.isfinite(value) else str(value)
    if depth >= _DEEPEST:
        return "…"
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return plain(value.model_dump(), depth + 1)
        if dataclasses.is_dataclass(value):
            fields = dataclasses.fields(value)
            return plain({field.name: getattr(value, field.name) for field in fields}, depth)
    return plain(str(value))


def as_text(value: Any) -> str | None:
    """Text as it is, and a structured value as JSON, which checks can read."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(plain(value), ensure_ascii=False)
