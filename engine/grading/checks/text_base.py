"""Holds what all text checks share: which text they read, and how they search it."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import orjson

from engine import limits
from engine.comparison.lookalikes import difference, has_twin_letters
from engine.comparison.matching import MISSING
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
from engine.grading.checks.json_reply import of_readings, readings
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.logs.steps import Step
from engine.schema.base import Label
from engine.schema.content import text_of
from engine.scrubbing import BLANK, scrub_json
from engine.wording import (
    LISTED_ITEMS,
    listing,
    quote,
)

_LEAD_IN = 60
_NOT_JSON = "is not JSON"


class TextCheck(LocalCheck):
    ignore_case: bool = False
    exact: bool = False
    """Compares character for character, and leaves `{{placeholders}}` as they are."""
    path: Label | None = None
    """Reads this field of a JSON reply, such as `order.items.0.name`."""

    is_pattern: ClassVar[bool] = False
    compares_whole: ClassVar[bool] = False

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
        if blanked != value and not self.is_pattern:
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
        if self.path and self.negate and not subject.stage and not self.compares_whole:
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
        return TextFinding(
            True, f"contains {quoted_list(list(found), 'and')}", excerpt_at(text, start)
        )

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


def _occurrences(needle: str, text: str) -> Iterator[Span]:
    start = text.find(needle)
    while start >= 0:
        yield start, start + len(needle)
        start = text.find(needle, start + len(needle))


def quoted_list(needles: list[str], last: str) -> str:
    return listing([quote(needle) for needle in needles], last)


def excerpt_at(text: str, start: int) -> str:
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
