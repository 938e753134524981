"""Checks that a reply is JSON, and what it holds."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from engine.comparison.matching import MISSING
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.grading.checks.base import Subject
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.json_schemas import JsonSchema, violations
from engine.logs.steps import Step
from engine.schema.base import Json
from engine.scrubbing import BLANK, scrub_json
from engine.wording import mismatch, show

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r'\{\s*["}]|\[')
_OPENINGS_TRIED = 200
# In running text these are a citation or an index, and a box to tick.
_PROSE = re.compile(r"\[(?:\d+| )\]")
_MOST_READINGS = 20
_AFTER_KEY = re.compile(r'[{,]\s*"[^"]*"\s*:\s*\Z')


class IsJson(LocalCheck):
    type: Literal["json"]
    json_schema: JsonSchema | None = Field(None, alias="schema")
    value: Json = None
    """What the JSON must hold, as a subset."""
    anywhere: bool = False
    """Accepts an object or a list that stands among other text."""
    exact: bool = False
    """Compares the texts in `value` character for character, and leaves `{{placeholders}}`."""

    @property
    def claim(self) -> str:
        demands = [] if self.json_schema is None else ["fits the schema"]
        if self.value is not None:
            demands.append(f"holds {show(self.value)}")
        return f"{self._verb} JSON" + (f" that {' and '.join(demands)}" if demands else "")

    @property
    def _verb(self) -> str:
        return "contains" if self.anywhere else "is"

    @property
    def effort(self) -> int:
        return 10 if self.json_schema is None and not self.anywhere else 1_000

    async def read_all(
        self, texts: list[str], subject: Subject, steps: list[Step]
    ) -> list[TextFinding]:
        """Read each text. A ban on a secret looks for the blank that took its place."""
        if self.negate and not subject.stage and any(BLANK in text for text in texts):
            blanked = scrub_json(self.value, subject.services.environment.confidential)
            if blanked != self.value:
                ban = self.model_copy(update={"value": blanked})
                return await LocalCheck.read_all(ban, texts, subject, steps)
        return await super().read_all(texts, subject, steps)

    def read(self, text: str) -> TextFinding:
        is_searched = self.anywhere and not isinstance(json_in(text), dict | list)
        fenced = not self.anywhere and text.lstrip().startswith("```")
        warning = "The JSON was inside a code fence." if fenced else None
        closest = None
        for source in _embedded(text) if is_searched else [text]:
            findings = [self._read_document(each, warning) for each in readings(source)]
            if not (found := [each for each in findings if each]):
                continue
            finding = of_readings(found)
            if finding.holds and not finding.otherwise:
                return finding
            closest = finding if finding.otherwise else closest or finding
        return closest or TextFinding(False, "contains no JSON" if self.anywhere else "is not JSON")

    def _read_document(self, whole: Any, warning: str | None) -> TextFinding | None:
        """Examine one parsed value, or return None if it holds nothing of the kind asked for."""
        first_fault = None
        documents: Iterable[Any] = [whole]
        if self.anywhere and isinstance(schema := self.json_schema, dict):
            documents = _objects(documents) if schema.get("type") == "object" else documents
        for document in documents:
            if document is MISSING:
                continue
            if not (fault := self._fault(document)):
                return TextFinding(True, self.claim, warning=warning)
            first_fault = first_fault or fault
        return TextFinding(False, f"{self._verb} JSON, but {first_fault}") if first_fault else None

    def _fault(self, document: Any) -> str | None:
        if self.json_schema is not None and (broken := violations(self.json_schema, document)):
            return f"it breaks the schema ({'; '.join(each[:-1] for each in broken)})"
        if self.value is None:
            return None
        return mismatch(self.value, document, exact=self.exact) or None


def json_in(text: str) -> Any:
    """Parse a text that is JSON, bare or in one code fence. Return `MISSING` if it is not."""
    try:
        return read_json(_unfenced(text))
    except ValueError:
        return MISSING


def _unfenced(text: str) -> str:
    fenced = _FENCE.fullmatch(text.strip())
    return fenced[1] if fenced else text


def readings(text: str) -> list[Any]:
    """Parse a text as `json_in` does, once for each value of a key that an object repeats.

    Parsers differ in which value they keep, and a person sees them all.
    """
    if not isinstance(document := json_in(text), dict | list):
        return [document]
    found: list[Any] = []
    most = 1

    def choose(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal most
        if len(chosen := dict(pairs)) < len(pairs):
            values: dict[str, dict[str, Any]] = {}
            for key, value in pairs:
                values.setdefault(key, {})[repr(value)] = value
            for key, distinct in values.items():
                most = max(most, len(distinct))
                chosen[key] = list(distinct.values())[min(len(found), len(distinct) - 1)]
        return chosen

    while len(found) < most:
        try:
            reading = json.loads(_unfenced(text).removeprefix("\ufeff"), object_pairs_hook=choose)
        except RecursionError:
            return [MISSING]
        if most == 1:
            return [document]
        if most > _MOST_READINGS:
            raise RunError(f"The reply's JSON gives one key more than {_MOST_READINGS} values.")
        found.append(json_in(json.dumps(reading)))
    return found


def of_readings(findings: list[TextFinding]) -> TextFinding:
    """Join the findings for the readings of one text."""
    last = findings[-1]
    if not (other := next((each for each in findings if each.holds != last.holds), None)):
        return last
    remark = "repeats a key with different values, and read with one of them it "
    other = replace(other, says=remark + other.says)
    return replace(last, says=remark + last.says, otherwise=other)


def _objects(values: Iterable[Any]) -> Iterator[Any]:
    """Yield the objects among these values, also those inside lists."""
    for value in values:
        if isinstance(value, list):
            yield from _objects(value)
        elif isinstance(value, dict):
            yield value


def _embedded(text: str) -> Iterator[str]:
    """Yield the objects and lists that stand among other text, except parts of broken JSON."""
    decoder, position = json.JSONDecoder(), 0
    for _ in range(_OPENINGS_TRIED):
        if not (opening := _OPENING.search(text, position)):
            return
        start = opening.start()
        if prose := _PROSE.match(text, start):
            position = prose.end()
            continue
        try:
            position = decoder.raw_decode(text, start)[1]
        except json.JSONDecodeError as error:
            position = max(error.pos, start + 1)
        except (ValueError, RecursionError):
            break
        else:
            if not _AFTER_KEY.search(text, max(start - 200, 0), start):
                yield text[start:position]
    raise RunError("The reply has too many brackets to search it for JSON.")
