"""Lists the text in a saved case that its author did not write, since cases get committed
to git."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from engine.logs.steps import ToolCall
from engine.schema.case import Case
from engine.schema.content import text_of
from testcases.recorded.recording import Recording

Origin = Literal["model", "production"]


@dataclass(frozen=True)
class StoredText:
    field: str
    """This is the text's place in the case, as a dotted path."""
    origin: Origin
    text: str
    """The value is written as JSON if it is not plain text."""


def stored_text(case: Case, recording: Recording, *, in_production: bool) -> list[StoredText]:
    return [
        StoredText(field, origin, value if isinstance(value, str) else orjson.dumps(value).decode())
        for field, origin, value in _fields(case, recording, in_production)
        if origin
    ]


def _fields(
    case: Case, recording: Recording, in_production: bool
) -> Iterator[tuple[str, Origin | None, Any]]:
    data, turns = case.dump(), recording.turns
    callers: Origin | None = "production" if in_production else None
    simulated = {text_of(turn.content) for turn in turns if turn.simulated}
    calls = (step for turn in turns for step in turn.steps if isinstance(step, ToolCall))
    real = {call.tool for call in calls if call.mode in ("live", "reported")}

    for place, entry in enumerate(data.get("transcript") or [data]):
        prefix = f"transcript.{place}." if case.transcript else ""
        for key in entry.keys() & {"text", "content"}:
            said = entry[key]
            by_a_model = isinstance(said, str) and said in simulated
            by_a_model |= in_production and entry.get("role") == "assistant"
            yield prefix + key, "model" if by_a_model else callers, said
        for key, value in entry.get("expect", {}).items():
            if isinstance(value, dict | list) and ("." in key or key.startswith("tool:")):
                yield f"{prefix}expect.{key}", callers or "model", value
    if "state" in case.expect:
        yield "expect.state", "model", case.expect["state"]
    for place, reply in enumerate(case.replies or ()):
        yield f"replies.{place}", "model", reply
    for part in ("variables", "inputs"):
        for name, value in data.get(part, {}).items():
            yield f"{part}.{name}", callers, value
    for part in ("stubs", "stub_rules"):
        for tool, value in data.get(part, {}).items():
            yield f"{part}.{tool}", "production" if tool in real else callers, value
