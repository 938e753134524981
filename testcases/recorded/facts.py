"""Tells the facts in a tool call from the model's wording, which no saved case may expect."""

import re
from collections.abc import Iterator
from typing import Any

from engine.logs.steps import Form, ToolCall
from engine.schema.content import text_of
from engine.schema.spec import Spec
from testcases.recorded.recording import Recording

_WORD = re.compile(r"\w(?:[\w@.+/:-]*\w)?")


class Facts:
    """A fact is a number, a boolean, one of a schema's choices, or an id that the model was told.

    An id is one word of a message, a variable, a form or a tool's result.
    """

    def __init__(self, spec: Spec, recording: Recording) -> None:
        told: list[Any] = [spec.variables, recording.variables]
        for turn in recording.turns:
            told += [text_of(turn.content), turn.reply if turn.given else None]
            told += [step.values for step in turn.steps if isinstance(step, Form)]
            told += [step.result for step in turn.steps if isinstance(step, ToolCall)]
        self._words = {word for text in _texts(told) for word in _WORD.findall(text)}

    def holds(self, value: Any, schema: Any = None) -> bool:
        """Say whether the whole value is a fact."""
        if isinstance(value, list):
            return all(self.holds(item, _part(schema, "items")) for item in value)
        if isinstance(value, dict):
            return self.of(value, schema) == value
        choices = _part(schema, "enum") or ()
        return not isinstance(value, str) or value in choices or value.lstrip("#") in self._words

    def of(self, arguments: Any, schema: Any = None) -> dict[str, Any]:
        """Return the arguments that are facts, and leave out those that the model worded."""
        kept = {}
        for name, value in arguments.items() if isinstance(arguments, dict) else ():
            own = _part(_part(schema, "properties"), name)
            if isinstance(value, dict):
                if inner := self.of(value, own):
                    kept[name] = inner
            elif value is not None and self.holds(value, own):
                kept[name] = value
        return kept


def _part(schema: Any, key: str) -> Any:
    return schema.get(key) if isinstance(schema, dict) else None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
