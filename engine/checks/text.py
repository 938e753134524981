"""Checks on the wording of a reply, or of one field of a JSON reply."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, Field, field_validator, model_validator

from engine import patterns
from engine.checks.base import Span
from engine.checks.json_reply import json_in
from engine.checks.replies import LocalCheck, Reading
from engine.matching import MISSING, is_equal
from engine.schema.base import FieldError, Label, Text
from engine.wording import listing, quote

_LEAD_IN = 60


def _not_empty(value: str) -> str:
    if not value:
        raise ValueError("Must not be empty: every reply contains the empty text.")
    return value


Needle = Annotated[Text, AfterValidator(_not_empty)]


class TextCheck(LocalCheck):
    ignore_case: bool = False
    path: Label | None = None
    """Reads this field of a JSON reply, such as `order.items.0.name`."""

    @property
    @abstractmethod
    def wording(self) -> str:
        """The claim, without `path` and `ignore_case`."""

    @abstractmethod
    def read_text(self, text: str) -> Reading: ...

    def find(self, text: str) -> Iterator[Span]:
        return iter(())

    @property
    def claim(self) -> str:
        case = ", in any letter case" if self.ignore_case else ""
        return f"{self._in_field}{self.wording}{case}"

    @property
    def _in_field(self) -> str:
        return f"has a field {self.path} that " if self.path else ""

    @property
    def effort(self) -> int:
        return 10 if self.path else 2

    def read(self, text: str) -> Reading:
        if not self.path:
            return self.read_text(text)
        document = json_in(text)
        field = _field(document, self.path)
        if field is MISSING:
            says = "is not JSON" if document is MISSING else f"has no field {self.path}"
            warning = f"There was no field {self.path} to read." if self.negate else None
            return Reading(False, says, warning=warning)
        text = field if isinstance(field, str) else orjson.dumps(field).decode()
        reading = self.read_text(text) if isinstance(field, str) else self.read_value(field, text)
        return replace(reading, says=self._in_field + reading.says, excerpt=reading.excerpt or text)

    def read_value(self, value: Any, text: str) -> Reading:
        """A field that is not text is read as its JSON."""
        return self.read_text(text)

    def spans(self, text: str) -> Iterator[Span]:
        return iter(()) if self.path else self.find(text)

    def fold(self, text: str) -> str:
        return text.casefold() if self.ignore_case else text

    def occurrences(self, needles: list[str], text: str) -> Iterator[Span]:
        folded = self.fold(text)
        origin: range | list[int] = range(len(text))
        if len(folded) != len(text):  # Folding "ß" gives two letters.
            origin = [index for index, letter in enumerate(text) for _ in letter.casefold()]
        for needle in map(self.fold, needles):
            start = folded.find(needle)
            while start >= 0:
                yield origin[start], origin[start + len(needle) - 1] + 1
                start = folded.find(needle, start + len(needle))


class Equals(TextCheck):
    type: Literal["equals"]
    value: Text
    """White space around it, and around the reply, is ignored."""

    @property
    def wording(self) -> str:
        return f"equals {quote(self.value)}"

    def read_text(self, text: str) -> Reading:
        holds = self.fold(text.strip()) == self.fold(self.value.strip())
        return Reading(holds, self.wording if holds else f"does not equal {quote(self.value)}")

    def read_value(self, value: Any, text: str) -> Reading:
        if is_equal(json_in(self.value), value):
            return Reading(True, self.wording)
        return self.read_text(text)


class Contains(TextCheck):
    type: Literal["contains"]
    value: Needle

    @property
    def wording(self) -> str:
        return f"contains {quote(self.value)}"

    def read_text(self, text: str) -> Reading:
        start = self.fold(text).find(self.fold(self.value))
        if start < 0:
            return Reading(False, f"does not contain {quote(self.value)}")
        return Reading(True, self.wording, _around(text, start))

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences([self.value], text)


class ContainsSeveral(TextCheck):
    type: Literal["contains_any", "contains_all"]
    value: list[Needle] = Field(min_length=1, max_length=10_000)

    @property
    def wording(self) -> str:
        return f"contains {_quoted(self.value, 'or' if self.type == 'contains_any' else 'and')}"

    @property
    def effort(self) -> int:
        return super().effort + len(self.value)

    def read_text(self, text: str) -> Reading:
        folded = self.fold(text)
        starts = {needle: folded.find(self.fold(needle)) for needle in self.value}
        found = [needle for needle, start in starts.items() if start >= 0]
        missing = [needle for needle, start in starts.items() if start < 0]
        if not found or (missing and self.type == "contains_all"):
            return Reading(False, f"does not contain {_quoted(missing, 'or')}")
        return Reading(True, f"contains {_quoted(found, 'and')}", _around(text, starts[found[0]]))

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences(self.value, text)


class StartsWith(TextCheck):
    type: Literal["starts_with"]
    value: Text
    """White space before it, and before the reply, is ignored."""

    @field_validator("value")
    @classmethod
    def _can_fail(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("Must not be empty: every reply starts with the empty text.")
        return value

    @property
    def wording(self) -> str:
        return f"starts with {quote(self.value)}"

    def read_text(self, text: str) -> Reading:
        holds = self.fold(text.lstrip()).startswith(self.fold(self.value.lstrip()))
        return Reading(holds, self.wording if holds else f"does not start with {quote(self.value)}")

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences([self.value.lstrip()], text)


class Regex(TextCheck):
    type: Literal["regex"]
    value: patterns.Pattern
    """An RE2 pattern, which may match anywhere in the reply."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if patterns.matches_everything(self._compiled):
            raise FieldError("value", "This pattern matches every text. Anchor it, or use + for *.")
        return self

    @property
    def _compiled(self) -> patterns.Compiled:
        try:
            return patterns.compile(self.value, ignore_case=self.ignore_case)
        except ValueError as error:  # Ignoring case can make a pattern too large.
            raise FieldError("value", str(error)) from None

    @property
    def wording(self) -> str:
        return f"matches the pattern {quote(self.value)}"

    @property
    def effort(self) -> int:
        return super().effort + self._compiled.programsize

    def read_text(self, text: str) -> Reading:
        if match := self._compiled.search(text):
            return Reading(True, self.wording, _around(text, match.span()[0]))
        return Reading(False, f"does not match the pattern {quote(self.value)}")

    def find(self, text: str) -> Iterator[Span]:
        return (match.span() for match in self._compiled.finditer(text))


def _quoted(needles: list[str], last: str) -> str:
    return listing([quote(needle) for needle in needles], last)


def _around(text: str, start: int) -> str:
    return text if start <= 2 * _LEAD_IN else f"…{text[start - _LEAD_IN :]}"


def _field(document: Any, path: str) -> Any:
    """Follows `items.0.name`, which may also be written `$.items[0].name`."""
    for key in re.findall(r"[^.\[\]]+", re.sub(r"^\$(?=[.\[]|$)", "", path)):
        if isinstance(document, dict):
            document = document.get(key, MISSING)
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return MISSING
    return document
