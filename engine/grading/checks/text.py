"""Defines the checks of a reply's wording, such as `equals`, `contains` and `regex`."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from engine import limits, patterns
from engine.comparison.lookalikes import name_of
from engine.comparison.matching import MISSING, is_equal
from engine.comparison.normalization import (
    Span,
    normalize,
)
from engine.errors import RunError
from engine.grading.checks.json_reply import json_in
from engine.grading.checks.replies import TextFinding
from engine.grading.checks.text_base import TextCheck, excerpt_at, quoted_list
from engine.patterns import replies
from engine.schema.base import FieldError, Text
from engine.wording import (
    QUOTED_CHARACTERS,
    counted,
    hidden_difference,
    quote,
)

_SLACK = 20  # Characters that accents and marks may add to the start of a reply.


def _not_empty(value: str) -> str:
    if not value:
        raise ValueError("Must not be empty: every reply contains the empty text.")
    return value


Needle = Annotated[Text, AfterValidator(_not_empty)]


class Equals(TextCheck):
    type: Literal["equals"]
    value: Text
    """White space around it, and around the reply, is ignored."""

    compares_whole: ClassVar[bool] = True

    @property
    def wording(self) -> str:
        return f"equals {quote(self.value)}"

    def read_text(self, text: str) -> TextFinding:
        value, text = self.value.strip(), text.strip()
        holds = any(
            normalize(text, rules).strip() == wanted.strip() for rules, wanted in self.ways(value)
        )
        # Curly quotes make a reply look like the JSON that was asked for, and break it.
        is_json = holds and value.startswith(("{", "[")) and json_in(value) is not MISSING
        if holds and not (is_json and json_in(text.lower()) is MISSING):
            return TextFinding(True, self.wording)
        remark = self.near_miss(value, text, within=False)
        if not remark and len(value) > QUOTED_CHARACTERS:
            remark = hidden_difference(value, text)
        return TextFinding(False, f"does not equal {quote(self.value)}{remark}")

    def read_value(self, value: Any, text: str) -> TextFinding:
        if is_equal(json_in(self.value), value, exact=self.exact):
            return TextFinding(True, self.wording)
        return self.read_text(text)


class Contains(TextCheck):
    type: Literal["contains"]
    value: Needle
    min_count: int | None = Field(None, ge=0, le=1_000_000)
    """The fewest times that one reply holds the text: by default 1, or 0 beside `max_count`."""
    max_count: int | None = Field(None, ge=0, le=1_000_000)
    """The most times that one reply holds the text. Occurrences do not overlap."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.min_count == 0 and self.max_count is None:
            raise FieldError("min_count", "Every reply meets this. Raise it, or add max_count.")
        if self.max_count is not None and self.max_count < (self.min_count or 0):
            raise FieldError("max_count", "Must not be less than min_count.")
        return self

    @property
    def _forbids(self) -> bool:
        return super()._forbids != (self.max_count == 0)

    @property
    def _how_often(self) -> str:
        if self.max_count is None:
            return f"at least {counted(self.min_count, 'time')}" if self.min_count else ""
        most = counted(self.max_count, "time")
        if self.min_count == self.max_count:
            return f"exactly {most}"
        return f"{self.min_count:,} to {most}" if self.min_count else f"at most {most}"

    @property
    def wording(self) -> str:
        return f"contains {quote(self.value)} {self._how_often}".rstrip()

    def read_text(self, text: str) -> TextFinding:
        found = self.search([self.value], text, needs_all=True)
        if not self._how_often or (self.min_count and not found.holds):
            return found
        count = max(normalize(text, rules).count(wanted) for rules, wanted in self.ways(self.value))
        holds = (self.min_count or 0) <= count and (
            self.max_count is None or count <= self.max_count
        )
        says = f"contains {quote(self.value)} {counted(count, 'time')}"
        return TextFinding(
            holds, says if holds else f"{says}, not {self._how_often}", found.excerpt
        )

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences([self.value], text)


class ContainsSeveral(TextCheck):
    type: Literal["contains_any", "contains_all"]
    value: list[Needle] = Field(min_length=1, max_length=10_000)

    @property
    def wording(self) -> str:
        return f"contains {quoted_list(self.value, 'or' if self.type == 'contains_any' else 'and')}"

    @property
    def effort(self) -> int:
        return super().effort + len(self.value)

    def read_text(self, text: str) -> TextFinding:
        return self.search(self.value, text, needs_all=self.type == "contains_all")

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

    def read_text(self, text: str) -> TextFinding:
        value, text = self.value.lstrip(), text.lstrip()
        for rules, wanted in self.ways(value):
            if normalize(text, rules).lstrip().startswith(wanted.lstrip()):
                return TextFinding(True, self.wording)
        remark = self.near_miss(value, text[: len(value) + _SLACK], within=True)
        return TextFinding(False, f"does not start with {quote(self.value)}{remark}")

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences([self.value.lstrip()], text)


class EndsWith(TextCheck):
    type: Literal["ends_with"]
    value: Text
    """White space after it, and after the reply, is ignored."""

    @field_validator("value")
    @classmethod
    def _can_fail(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("Must not be empty: every reply ends with the empty text.")
        return value

    @property
    def wording(self) -> str:
        return f"ends with {quote(self.value)}"

    def read_text(self, text: str) -> TextFinding:
        value, text = self.value.rstrip(), text.rstrip()
        ending = text if len(text) <= QUOTED_CHARACTERS else f"…{text[1 - QUOTED_CHARACTERS :]}"
        for rules, wanted in self.ways(value):
            if normalize(text, rules).rstrip().endswith(wanted.rstrip()):
                return TextFinding(True, self.wording, ending)
        remark = self.near_miss(value, text[-len(value) - _SLACK :], within=True)
        return TextFinding(False, f"does not end with {quote(self.value)}{remark}", ending)

    def find(self, text: str) -> Iterator[Span]:
        return self.occurrences([self.value.rstrip()], text)


class Regex(TextCheck):
    type: Literal["regex"]
    value: patterns.Pattern
    """An RE2 pattern, which may match anywhere in the reply."""

    is_pattern: ClassVar[bool] = True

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
        return 10 * super().effort + self._compiled.programsize

    def read_text(self, text: str) -> TextFinding:
        if span := next(self._matches(text, 1, exact=self.exact), None):
            return TextFinding(True, self.wording, excerpt_at(text, span[0]))
        says = f"does not match the pattern {quote(self.value)}"
        if self.exact and (span := next(self._matches(text, 1, exact=False), None)):
            near = text[span[0] : span[1] + 1]
            if odd := next((c for c in near if not " " <= c <= "~" and c not in self.value), ""):
                says += f" (it has {name_of(odd)})"
        return TextFinding(False, says)

    def find(self, text: str) -> Iterator[Span]:
        return iter(set(self._matches(text, limits.REDACTED_SPANS + 1, exact=self.exact)))

    def _matches(self, text: str, most: int, *, exact: bool) -> Iterator[Span]:
        try:
            yield from replies.find(
                self.value, text, exact=exact, ignore_case=self.ignore_case, most=most
            )
        except ValueError as error:
            raise RunError(f"The pattern cannot be applied to this text. {error}") from None
