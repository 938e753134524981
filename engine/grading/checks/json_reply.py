"""Checks that a reply is JSON, and what it holds."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import Field

from engine.comparison.matching import MISSING
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.json_schemas import JsonSchema, violations
from engine.schema.base import Json
from engine.wording import mismatch, show

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r'\{\s*["}]|\[')
_OPENINGS_TRIED = 200
# In running text these are a citation or an index, and a box to tick.
_PROSE = re.compile(r"\[(?:\d+| )\]")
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

    def read(self, text: str) -> TextFinding:
        first_fault = None
        whole = json_in(text)
        is_searched = self.anywhere and not isinstance(whole, dict | list)
        documents: Iterable[Any] = _embedded(text) if is_searched else [whole]
        if self.anywhere and isinstance(schema := self.json_schema, dict):
            documents = _objects(documents) if schema.get("type") == "object" else documents
        for document in documents:
            if document is MISSING:
                continue
            if not (fault := self._fault(document)):
                fenced = not self.anywhere and text.lstrip().startswith("```")
                warning = "The JSON was inside a code fence." if fenced else None
                return TextFinding(True, self.claim, warning=warning)
            first_fault = first_fault or fault
        if first_fault:
            return TextFinding(False, f"{self._verb} JSON, but {first_fault}")
        return TextFinding(False, "contains no JSON" if self.anywhere else "is not JSON")

    def _fault(self, document: Any) -> str | None:
        if self.json_schema is not None and (broken := violations(self.json_schema, document)):
            return f"it breaks the schema ({'; '.join(each[:-1] for each in broken)})"
        if self.value is None:
            return None
        return mismatch(self.value, document, exact=self.exact) or None


def json_in(text: str) -> Any:
    """Parse a text that is JSON, bare or in one code fence. Return `MISSING` if it is not."""
    fenced = _FENCE.fullmatch(text.strip())
    try:
        return read_json(fenced[1] if fenced else text)
    except ValueError:
        return MISSING


def _objects(values: Iterable[Any]) -> Iterator[Any]:
    """Yield the objects among these values, also those inside lists."""
    for value in values:
        if isinstance(value, list):
            yield from _objects(value)
        elif isinstance(value, dict):
            yield value


def _embedded(text: str) -> Iterator[Any]:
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
                yield json_in(text[start:position])
    raise RunError("The reply has too many brackets to search it for JSON.")
