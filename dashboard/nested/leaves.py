"""Defines the nodes that are one control. An empty control means that its key is left out."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.utils.safestring import SafeString

from dashboard.nested.node import ABSENT, FormState, Node, Texts
from engine import limits
from engine.formats.json_text import read_json


@dataclass
class Line(Node):
    placeholder: str = field(default="", kw_only=True)
    code: bool = field(default=False, kw_only=True)
    suggestions: Sequence[str] = field(default=(), kw_only=True)
    trim: bool = field(default=True, kw_only=True)
    rows: int = field(default=0, kw_only=True)

    def text_of(self, value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def value_of(self, text: str, path: str) -> Any:
        """Parse the typed text. A `ValueError` has a message for the user."""
        return text

    def fill(self, name: str, value: Any) -> Texts:
        yield name, "" if value is ABSENT else self.text_of(value)

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        text = state.texts.get(name, "")
        text = text.strip() if self.trim else text
        if text and name in state.changed:
            try:
                return self.value_of(text, path)
            except ValueError as error:
                state.refuse(name, str(error))
        return ABSENT

    def draw(self, state: FormState, name: str) -> SafeString:
        text = state.texts.get(name, "")
        if len(text) > limits.EDITED_CHARACTERS and name not in state.changed:
            return self.render("leaf", state, name, kind="long", text=text)
        # An <input> drops line breaks.
        rows = self.rows or 2 * ("\n" in text or "\r" in text)
        return self.render("leaf", state, name, kind="text", text=text, rows=rows)


@dataclass
class Paragraph(Line):
    trim: bool = field(default=False, kw_only=True)
    rows: int = field(default=2, kw_only=True)


@dataclass
class Password(Line):
    """Its value is never rendered. In a form that htmx sends, the browser keeps what was typed."""

    def draw(self, state: FormState, name: str) -> SafeString:
        return self.render("leaf", state, name, kind="password")


@dataclass
class Number(Line):
    def text_of(self, value: Any) -> str:
        return str(value).removesuffix(".0")

    def value_of(self, text: str, path: str) -> Any:
        for kind in (int, float):
            with suppress(ValueError, OverflowError):
                if math.isfinite(number := kind(text)):
                    return number
        raise ValueError("Must be a number, such as 1500 or 0.7, without commas.")


@dataclass
class Value(Line):
    """Takes any JSON value. Other input is text, and text that looks like JSON is shown quoted."""

    wants_text: Callable[[str], bool] = field(default=lambda path: False, kw_only=True)
    """Says whether a number typed at this path is meant as text."""

    def text_of(self, value: Any) -> str:
        with suppress(ValueError):
            if isinstance(value, str) and value and _parsed(value.strip()) == value:
                return value
        return json.dumps(value, ensure_ascii=False, indent=2 if self.rows else None)

    def value_of(self, text: str, path: str) -> Any:
        return text if text[0] != '"' and self.wants_text(path) else _parsed(text)


def _parsed(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError as error:
        if text.startswith(("{", "[")):
            raise ValueError(f"This is not valid JSON: {error}") from None
        return text


@dataclass
class Lines(Line):
    """Edits a list, with an entry on each line."""

    rows: int = field(default=2, kw_only=True)
    entry: Line = field(default_factory=Line, kw_only=True)

    def text_of(self, value: Any) -> str:
        return "\n".join(map(self.entry.text_of, value))

    def value_of(self, text: str, path: str) -> Any:
        lines = filter(None, map(str.strip, text.split("\n")))
        return [self.entry.value_of(line, path) for line in lines]


@dataclass
class Choice(Line):
    """A stored value that is not among the options is offered too, so that it is not lost."""

    options: Mapping[str, str] | Iterable[str] = ()
    default: str = field(default="", kw_only=True)

    def fill(self, name: str, value: Any) -> Texts:
        yield name, self.default if value is ABSENT else self.text_of(value)

    def draw(self, state: FormState, name: str) -> SafeString:
        text, given = state.texts.get(name, self.default), self.options
        options = dict(given) if isinstance(given, Mapping) else {each: each for each in given}
        if text not in options:
            options = {text: text or self.placeholder or "Choose…"} | options
        return self.render("leaf", state, name, kind="choice", text=text, options=options.items())


@dataclass
class Checkbox(Node):
    """A hidden, empty control of the same name is posted too, so that unticking is noticed."""

    def fill(self, name: str, value: Any) -> Texts:
        yield name, ",on" if value is True else ""

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        return True if state.texts.get(name) else ABSENT

    def draw(self, state: FormState, name: str) -> SafeString:
        return self.render("leaf", state, name, kind="checkbox", text=state.texts.get(name))
