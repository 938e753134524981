"""Maps a table's headings to parts of a Case, and converts the cells under them."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from engine.errors import did_you_mean
from engine.schema.case import Case
from engine.wording import quote
from testcases.imports.formats.cell_data import CellData

IGNORE = "ignore"
EXPECTED = "Expected answer"
# This suffix on a heading says that the cells are JSON, which holds any text exactly.
AS_JSON = ":json"

CHOICES = {
    "name": "the case's name",
    "content": "the user's message",
    "expected": "the expected answer",
    "rubric": "a judge's rubric",
    "contains": "text that a reply must contain",
    "not_contains": "text that no reply may contain",
    "equals": "text that a reply must equal",
    "starts_with": "text that a reply must start with",
    "ends_with": "text that a reply must end with",
    "regex": "a pattern that a reply must match",
    "similar": "text that a reply must be similar to",
    "tags": "tags",
    **{name: f"the case's {name}" for name in Case.model_fields if name not in ("name", "content")},
    IGNORE: "left out",
}
# Each of these columns creates an evaluation, which a later import finds again by its name.
_CHECKS: dict[str, dict[str, Any]] = {
    "rubric": {"type": "judge", "name": "Rubric"},
    "contains": {"type": "contains", "name": "Contains"},
    "not_contains": {"type": "contains", "name": "Does not contain", "negate": True},
    "equals": {"type": "equals", "name": "Equals"},
    "starts_with": {"type": "starts_with", "name": "Starts with"},
    "ends_with": {"type": "ends_with", "name": "Ends with"},
    "regex": {"type": "regex", "name": "Pattern"},
    "similar": {"type": "similar", "name": "Similar"},
}
_SYNONYMS = {
    **dict.fromkeys(("input", "question", "prompt"), "content"),
    **dict.fromkeys(("expected_answer", "expected_output", "expected_response"), "expected"),
    **dict.fromkeys(("reference", "reference_answer", "ground_truth", "ideal"), "expected"),
    **dict.fromkeys(("test_name", "case_name"), "name"),
    "answer": "expected",
    "tag": "tags",
    "turns": "transcript",
    "scenario": "simulated_scenario",
}
_FIELDS = {
    word.replace("_", ""): field
    for word, field in ({field: field for field in CHOICES if field != IGNORE} | _SYNONYMS).items()
}
_KEYED = {
    **dict.fromkeys(("variables", "variable", "vars", "var"), "variables"),
    **{field: field for field in ("inputs", "approve", "stubs", "stub_rules", "expect")},
}
_OF_DATA = {*_KEYED.values(), "transcript", "replies", "evaluations", "setup"}
_LISTS = ("tags", "previous_names")
_WITH_KEY = re.compile(r"(\w+) ?[.:] ?(.+)")
_PLACEHOLDER = re.compile(r"\{\{ *([\w-]+) *\}\}")
_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_BETWEEN_ITEMS = re.compile(r"[,;\n]")
_LINE_BREAK = re.compile(r"[\t\r\n]+")
_LONGEST_HEADING = 200
# This similarity is above that of "comment" to "content" and "status" to "stubs", and below that of
# any single typo.
_LIKE_A_SLIP = 0.75


@dataclass(frozen=True)
class ColumnTarget:
    """Names where a column's cells go: a field, one key of a field, or an evaluation."""

    field: str
    key: str = ""
    is_json: bool = False

    def __str__(self) -> str:
        return f"{self.field}.{self.key}" if self.key else self.field

    @property
    def check_name(self) -> str | None:
        return EXPECTED if self.field == "expected" else _CHECKS.get(self.field, {}).get("name")

    def meaning(self, expected_as: str) -> str:
        if self.field == "expected":
            use = "a judge's reference" if expected_as == "judge" else f"checked by {expected_as}"
            return f"{CHOICES['expected']}, {use}"
        if self.key:
            kind = "the variable" if self.field == "variables" else f"in {self.field}, the entry"
            return f"{kind} {self.key}"
        return CHOICES[self.field]

    def value(self, cell: str, data: CellData) -> Any:
        """Convert a cell to the target's value, or raise ValueError if it cannot be read."""
        if self.is_json:
            return data.read(cell)
        if self.key:
            is_data = self.field == "stub_rules" or cell.startswith(("{", "["))
            return data.read(cell) if is_data and self.takes_data else cell
        if self.field in _OF_DATA or (self.field in _LISTS and cell[0] + cell[-1] == "[]"):
            return self.from_data(data.read(cell))
        return _READERS[self.field](cell) if self.field in _READERS else cell

    @property
    def takes_data(self) -> bool:
        """Tell whether the target accepts a list or an object."""
        if self.key:
            return self.field not in ("variables", "inputs", "approve")
        return self.field in _OF_DATA or self.field in _LISTS

    def from_data(self, value: Any) -> Any:
        return _transcript(value) if self.field == "transcript" else value

    def check(self, value: Any, expected_as: str) -> dict[str, Any]:
        if self.field == "expected":
            return expected_check(expected_as, value)
        return {**_CHECKS[self.field], "rubric" if self.field == "rubric" else "value": value}


def expected_check(kind: str, answer: Any) -> dict[str, Any]:
    return {"type": kind, "name": EXPECTED, answer_key(kind): answer}


def answer_key(kind: str) -> str:
    """Return the field in which a check of this type holds the expected answer."""
    return "reference" if kind == "judge" else "value"


def plain(heading: str) -> str:
    """Normalize a heading's letter case and the separators between its words."""
    return _BETWEEN_WORDS.sub("", heading).casefold()


def target_of(heading: str) -> ColumnTarget | None:
    if len(heading) > _LONGEST_HEADING:
        return None
    is_json = heading.lower().endswith(AS_JSON)
    heading = heading[: -len(AS_JSON)] if is_json else heading
    if field := _FIELDS.get(plain(heading)):
        return ColumnTarget(field, "", is_json)
    if found := _PLACEHOLDER.fullmatch(heading):
        return ColumnTarget("variables", found[1], is_json)
    if found := _WITH_KEY.fullmatch(heading):
        prefix = found[1].lower()
        if prefix in ("tool", "guard"):
            return ColumnTarget("expect", f"{prefix}:{found[2]}", is_json)
        if prefix in _KEYED:
            return ColumnTarget(_KEYED[prefix], found[2], is_json)
    return None


def closest_target(heading: str, variables: Collection[str]) -> ColumnTarget | None:
    """Return the meaning of the known heading that this one seems to misspell, if there is one."""
    known = {word: ColumnTarget(field) for word, field in _FIELDS.items()}
    known |= {plain(name): ColumnTarget("variables", name) for name in variables}
    word = heading[:_LONGEST_HEADING]
    if found := _WITH_KEY.fullmatch(word):
        word, known = (
            found[1],
            {plain(k): ColumnTarget(field, found[2]) for k, field in _KEYED.items()},
        )
    close = get_close_matches(plain(word), known, 1, _LIKE_A_SLIP)
    return known[close[0]] if close else None


def suggestion(heading: str, variables: Collection[str] = ()) -> str:
    if (found := _WITH_KEY.fullmatch(heading[:_LONGEST_HEADING])) and (
        hint := did_you_mean(found[1], _KEYED)
    ):
        return hint.replace('"?', f'.{found[2]}"?')
    return did_you_mean(heading, [*CHOICES.keys() - {IGNORE}, *_SYNONYMS, *variables])


def items_of(cell: str) -> list[str]:
    return [item.strip() for item in _BETWEEN_ITEMS.split(cell) if item.strip()]


def _transcript(turns: Any) -> Any:
    if not isinstance(turns, list):
        raise ValueError('Must be a list of messages, such as ["Hello", "Where is order 17?"].')
    return [{"role": "user", "text": turn} if isinstance(turn, str) else turn for turn in turns]


def _count(cell: str) -> int:
    # A decimal comma is accepted only before one or two zeros, since 1,000 may be a thousand.
    number = _number(re.sub(r",00?$", "", cell))
    if number is None or not number.is_integer() or re.search(r"\.000$", cell):
        raise ValueError(f"{quote(cell)} is not a whole number, such as 3.")
    return int(number)


def _share(cell: str) -> float:
    number = _number(cell.removesuffix("%").replace(",", "."))
    if number is None:
        raise ValueError(f"{quote(cell)} is not a share, such as 0.8 or 80%.")
    return number / 100 if cell.endswith("%") else number


def _number(cell: str) -> float | None:
    try:
        return float(unicodedata.normalize("NFKC", cell[:100]))
    except ValueError:
        return None


_READERS: dict[str, Any] = {
    "name": lambda cell: _LINE_BREAK.sub(" ", cell),
    **dict.fromkeys(_LISTS, items_of),
    "test_type": str.lower,
    "repeats": _count,
    "max_conversation_turns": _count,
    "min_pass_rate": _share,
}
