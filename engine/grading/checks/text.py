"""Checks the wording of a reply, or of one field of a JSON reply."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, Field, field_validator, model_validator

from engine import limits, patterns
from engine.comparison.lookalikes import difference, has_twin_letters, name_of
from engine.comparison.matching import MISSING, is_equal
from engine.comparison.normalization import (
    Comparisons,
    Rules,
    Span,
    comparisons,
    has_words,
    normalize,
    original_spans,
)
from engine.errors import RunError
from engine.grading.checks.base import Subject
from engine.grading.checks.json_reply import json_in, of_readings, readings
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.logs.steps import Step
from engine.patterns import replies
from engine.schema.base import FieldError, Label, Text
from engine.schema.content import text_of
from engine.scrubbing import BLANK, scrub_json
from engine.wording import (
    LISTED_ITEMS,
    QUOTED_CHARACTERS,
    counted,
    hidden_difference,
    listing,
    quote,
)

_LEAD_IN = 60
_SLACK = 20  # Characters that accents and marks may add to the start of a reply.
_NOT_JSON = "is not JSON"


def _not_empty(value: str) -> str:
    if not value:
        raise ValueError("Must not be empty: every reply contains the empty text.")
    return value


Needle = Annotated[Text, AfterValidator(_not_empty)]


class TextCheck(LocalCheck):
    ignore_case: bool = False
    exact: bool = False
    """Compares character for character, and leaves `{{placeholders}}` as they are."""
    path: Label | None = None
    """Reads this field of a JSON reply, such as `order.items.0.name`."""

    @property
    @abstractmethod
    def wording(self) -> str:
        """Say what is asked of the text, leaving out `path`, `ignore_case` and `exact`."""

    @abstractmethod
    def read_text(self, text: str) -> TextFinding: ...

    def find(self, text: str) -> Iterator[Span]:
        return iter(())

    @property
    def claim(self) -> str:
        case = ", in any letter case" if self.ignore_case else ""
        exactly = ", character for character" if self.exact else ""
        return f"{self._in_field}{self.wording}{exactly}{case}"

    @property
    def _in_field(self) -> str:
        return f"has a field {self.path} that " if self.path else ""

    @property
    def effort(self) -> int:
        return 30 if self.path else 20

    async def read_all(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        findings = await self._read_fields_or_whole(texts, subject, steps)
        if subject.stage or not self._forbids or not any(BLANK in text for text in texts):
            return findings
        return await self._read_blanked(findings, texts, subject, steps)

    @property
    def _forbids(self) -> bool:
        return self.negate and self.applies_to != "every"

    async def _read_blanked(
        self, findings: list[TextFinding], texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        """Apply a ban to replies in which a secret was blanked before any check could read it.

        A ban that names a whole secret finds the blank. No other is tried on the secret itself,
        because its verdicts would spell the secret out.
        """
        value = self.model_dump()["value"]
        blanked = scrub_json(value, subject.services.environment.confidential)
        if blanked != value and not isinstance(self, Regex):
            ban = self.model_copy(update={"value": blanked})
            findings = await ban._read_fields_or_whole(texts, subject, steps)
        is_broken = any(each.holds == self.negate for each in findings)
        is_quoted = any(BLANK in text_of(turn.content) for turn in subject.log.turns)
        if is_broken or is_quoted:
            return findings
        raise RunError(
            f"A reply has {BLANK} in place of one of the workspace's keys or secrets, so the ban "
            "cannot read all of it. Stop the leak or, if the value is public, delete the secret."
        )

    async def _read_fields_or_whole(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        """Read each text.

        A negated check on a field reads the whole of a reply that is not JSON, so that forbidden
        words cannot slip by.
        """
        findings = await super().read_all(texts, subject, steps)
        if self.path and self.negate and not subject.stage and not isinstance(self, Equals):
            whole = self.model_copy(update={"path": None})
            for index, text in enumerate(texts):
                if findings[index].says == _NOT_JSON:
                    [found] = await whole._read_fields_or_whole([text], subject, steps)
                    if found.holds:
                        findings[index] = replace(found, says=f"{_NOT_JSON}, and {found.says}")
        return findings

    def read(self, text: str) -> TextFinding:
        if not self.path:
            return self.read_text(text)
        return of_readings([self._read_field(each, self.path) for each in readings(text)])

    def _read_field(self, document: Any, path: str) -> TextFinding:
        field = _field(document, path)
        if field is MISSING:
            says = _NOT_JSON if document is MISSING else f"has no field {self.path}"
            warning = f"There was no field {self.path} to read." if self.negate else None
            return TextFinding(False, says, warning=warning)
        text = field if isinstance(field, str) else orjson.dumps(field).decode()
        finding = self.read_text(text) if isinstance(field, str) else self.read_value(field, text)
        return replace(finding, says=self._in_field + finding.says, excerpt=finding.excerpt or text)

    def read_value(self, value: Any, text: str) -> TextFinding:
        """Examine a field that is not text, by reading its JSON."""
        return self.read_text(text)

    def spans(self, text: str) -> Iterator[Span]:
        return iter(()) if self.path else self.find(text)

    def ways(self, wanted: str) -> Comparisons:
        return comparisons(wanted, exact=self.exact, ignore_case=self.ignore_case)

    def occurrences(self, needles: list[str], text: str) -> Iterator[Span]:
        seen = _Normalized(text)
        found: dict[Rules, list[Span]] = {}
        for needle in needles:
            for rules, wanted in self.ways(needle):
                spans = found.setdefault(rules, [])
                room = limits.REDACTED_SPANS + 1 - len(spans)
                spans += islice(_occurrences(wanted, seen[rules]), room)
        return iter({span for rules in found for span in original_spans(text, rules, found[rules])})

    def search(self, needles: list[str], text: str, *, needs_all: bool) -> TextFinding:
        seen = _Normalized(text)
        found: dict[str, tuple[Rules, int]] = {}
        is_ascii = text.isascii()
        for needle in needles:
            if is_ascii and (start := text.find(needle)) >= 0:
                found[needle] = (), start
                continue
            for rules, wanted in self.ways(needle):
                if (start := seen[rules].find(wanted)) >= 0:
                    found[needle] = rules, start
                    break
        missing = [needle for needle in dict.fromkeys(needles) if needle not in found]
        if not found or (missing and needs_all):
            named = [quote(needle) for needle in missing]
            for index, needle in enumerate(missing[:LISTED_ITEMS]):
                named[index] += self.near_miss(needle, text, within=True)
            return TextFinding(False, f"does not contain {listing(named, 'or')}")
        rules, start = next(iter(found.values()))
        if len(text) > 2 * _LEAD_IN:
            [(start, _)] = original_spans(text, rules, [(start, start + 1)])
        return TextFinding(True, f"contains {_quoted(list(found), 'and')}", _around(text, start))

    def near_miss(self, wanted: str, text: str, *, within: bool) -> str:
        """Name the difference, if the text only looks as if it met the check."""
        # Unless it reads the original, or JSON, a check has allowed for all but twin letters.
        is_settled = not self.exact and has_words(wanted) and not wanted.startswith(("{", "["))
        if is_settled and not has_twin_letters(wanted + text):
            return ""
        return difference(wanted, text, within=within, ignore_case=self.ignore_case)


class _Normalized(dict[Rules, str]):
    """Normalizes one text once for each set of rules, however many needles are looked for."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __missing__(self, rules: Rules) -> str:
        self[rules] = normalize(self.text, rules)
        return self[rules]


class Equals(TextCheck):
    type: Literal["equals"]
    value: Text
    """White space around it, and around the reply, is ignored."""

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
        return f"contains {_quoted(self.value, 'or' if self.type == 'contains_any' else 'and')}"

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
            return TextFinding(True, self.wording, _around(text, span[0]))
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


def _occurrences(needle: str, text: str) -> Iterator[Span]:
    start = text.find(needle)
    while start >= 0:
        yield start, start + len(needle)
        start = text.find(needle, start + len(needle))


def _quoted(needles: list[str], last: str) -> str:
    return listing([quote(needle) for needle in needles], last)


def _around(text: str, start: int) -> str:
    return text if start <= 2 * _LEAD_IN else f"…{text[start - _LEAD_IN :]}"


def _field(document: Any, path: str) -> Any:
    """Return the field at `items.0.name`, which may also be written `$.items[0].name`."""
    for key in re.findall(r"[^.\[\]]+", re.sub(r"^\$(?=[.\[]|$)", "", path)):
        if isinstance(document, dict):
            document = document.get(key, MISSING)
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return MISSING
    return document
