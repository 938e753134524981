"""Gives access to an imported file: its text, the YAML or JSON in it, and the line of
each value.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field

from engine import limits
from engine.errors import Invalid, Problem, did_you_mean
from engine.formats.decoding import Encoding, decode_file
from engine.formats.json_text import read_json
from engine.formats.yaml_text import lines_of, read_yaml
from engine.grading.checks import Evaluation
from engine.schema.base import Label, Strict
from engine.schema.case import Expect
from engine.schema.guards import InputGuard
from engine.schema.spec import Spec
from engine.wording import clip
from testcases.imports.formats.parsed_file import ColumnReading, Diagnostic, check_count

Syntax = Literal["xlsx", "table", "json", "yaml"]
# This maps each `file://` reference, as it is written, to its files by name.
Attachments = Mapping[str, Mapping[str, bytes]]

_SYNTAX: dict[str, Syntax] = {
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STATED = ("expect", "evaluations")
_HEAD = 64 * 1024
_LIKE_YAML = re.compile(r"(?:#[^\n]*+\s*+)*+(?:---|%YAML|- |[\w$]++:\s)")
# A pattern that begins with a plain character is found many times sooner than one with `^`.
_LIST_KEY = re.compile(r"\n(?:tests|checks):[^\n]*+\n")
_FIRST_ITEM = re.compile(r"(?:\s*+(?:#|---)[^\n]*+)*+(\s*+)-\s")
_NEXT_KEY = re.compile(r"\n\w")
_FILLED_LINE = re.compile(r"\S[^\r\n]*")


class ImportOptions(Strict):
    dry_run: bool = False
    map: dict[str, Label] = Field({}, max_length=limits.IMPORT_COLUMNS)
    expected_as: Literal["judge", "equals", "contains", "similar"] | None = None
    """The check that an expected answer becomes. In a table it is `judge` by default."""
    sheet: Label | None = None
    """A sheet's name, or its number from 1."""
    encoding: Encoding | None = None
    """The file's encoding, such as `cp1250` or `shift_jis`, if it is not one that is detected."""
    create: bool = False
    """Create a missing assistant from the Spec, the set-up or the conversations in the file."""
    went_wrong: bool = False
    """The file's chats or traces show a bug. Their cases fail on it, and do not expect it."""
    expect: Expect = {}
    """With `went_wrong`, this says what should have happened."""
    evaluations: list[Evaluation] = []

    @classmethod
    def of_form(cls, fields: Mapping[str, Any]) -> Self:
        """Read a form's fields, in which `expect` and `evaluations` are JSON or YAML."""
        data = dict(fields)
        for name in filter(data.get, _STATED):
            try:
                data[name] = read_yaml(data[name])
            except Invalid as error:
                raise Invalid.at(name, error.problems[0].message) from None
        options = cls.parse({k: v for k, v in data.items() if v or k not in _STATED})
        for name in _STATED:
            if getattr(options, name) and not options.went_wrong:
                raise Invalid.at(name, f"The option {name} needs went_wrong too.")
        return options


class TableRefused(Invalid):
    """A refusal that also says what was found, so that a page can offer a better choice."""

    def __init__(
        self, problems: Iterable[Problem], columns: list[ColumnReading], sheets: list[str]
    ) -> None:
        super().__init__(problems)
        self.columns, self.sheets = columns, sheets


@dataclass
class Source:
    filename: str
    data: bytes
    options: ImportOptions = field(default_factory=ImportOptions)
    attachments: Attachments | None = None
    variables: Sequence[str] = ()
    """The assistant's variables, so that a column may be named after one."""
    draft: Spec | None = None
    """This is None if the assistant does not exist yet."""
    guards: Sequence[InputGuard] = ()
    """These are the input guards of the draft and of the published version."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """These are the workspace's secrets and provider keys, which no recording may bring in."""
    encoding_warning: str | None = None
    """A warning that is set when `text` was read in an encoding that may be wrong."""
    record_lines: list[int] | None = None
    """The line of each record in JSON Lines. It is set when `document` is read."""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.filename).suffix.lower()

    @cached_property
    def syntax(self) -> Syntax:
        if self.data.startswith(_WORKBOOKS):
            return "xlsx"
        if self.suffix in _SYNTAX:
            return _SYNTAX[self.suffix]
        head = self.text[:_HEAD].lstrip()
        if head.startswith(("{", "[")) and not head.startswith("{{"):
            return "json"
        return "yaml" if _LIKE_YAML.match(head) else "table"

    @cached_property
    def text(self) -> str:
        try:
            text, _, self.encoding_warning = decode_file(self.data, self.options.encoding)
        except ValueError as error:
            raise Invalid.at("file", str(error), "encoding") from None
        return text

    @cached_property
    def document(self) -> Any:
        """Return the parsed YAML or JSON, or None for a table.

        JSON Lines gives a list of its records.
        """
        if self.syntax not in ("json", "yaml"):
            return None
        if self.text.count("{") + self.text.count("[") > limits.IMPORT_BRACKETS:
            most = f"{limits.IMPORT_BRACKETS:,} opening brackets"
            raise Invalid.at("file", f"A file may hold {most}. Split it.", "too_large")
        if self.syntax == "json":
            return self._json()
        check_count(_listed_cases(self.text))
        if self.text[:_HEAD].lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                return read_json(self.text)
        return read_yaml(self.text, longest_list=limits.CASES_PER_REQUEST)

    @cached_property
    def as_typed(self) -> Any:
        """Return `document` with JSON's numbers as text, so 1.10 is "1.10".

        YAML's numbers have a `.spelling`.
        """
        decode = json.JSONDecoder(parse_float=str, parse_int=str).decode
        if self.record_lines is not None:
            return [decode(line.removeprefix("\ufeff")) for line in _FILLED_LINE.findall(self.text)]
        try:
            return decode(self.text)
        except ValueError:
            return self.document

    @property
    def first_record(self) -> dict[str, Any]:
        """Return the first record, by which the formats tell one kind of list from another."""
        first = self.document[0] if self.document and isinstance(self.document, list) else None
        return first if isinstance(first, dict) else {}

    def _json(self) -> Any:
        first = _FILLED_LINE.search(self.text)
        if first is None:
            return None
        # A first line that is whole, with more after it, can only be JSON Lines.
        if self.suffix in (".jsonl", ".ndjson") or _FILLED_LINE.search(self.text, first.end()):
            with suppress(ValueError):
                if _is_record(read_json(first[0])):
                    return self._json_lines()
        try:
            return read_json(self.text)
        except ValueError as error:
            if self.suffix in (".jsonl", ".ndjson") and first[0].strip() not in ("[", "{"):
                return self._json_lines()
            raise Invalid([_bad_json(error, getattr(error, "lineno", 1))]) from None

    def _json_lines(self) -> list[Any]:
        found = list(islice(_FILLED_LINE.finditer(self.text), limits.CASES_PER_REQUEST + 1))
        check_count(len(found))
        self.record_lines = []
        records, problems, line, at = [], [], 1, 0
        line_end = "\n" if "\n" in self.text else "\r"
        for each in found:
            line, at = line + self.text.count(line_end, at, each.start()), each.start()
            self.record_lines.append(line)
            try:
                records.append(read_json(each[0]))
            except ValueError as error:
                problems.append(_bad_json(error, line))
                if len(problems) == limits.IMPORT_REMARKS:
                    break
        if problems:
            raise Invalid(problems)
        return records

    def places(self, paths: Sequence[str]) -> dict[str, str]:
        """Return a location such as `Line 12` for each dotted path into the document."""
        if self.record_lines is not None:
            records = {path: path.partition(".")[0] for path in paths}
            lines = {p: self.record_lines[int(n)] for p, n in records.items() if n.isdecimal()}
        elif not paths or self.document is None:
            lines = {}
        else:
            # JSON parses as YAML, except for tabs and the escapes of a surrogate pair.
            is_json = self.syntax == "json"
            text = self.text.replace("\t", " ").replace("\\u", "__") if is_json else self.text
            lines = lines_of(text, paths)
        return {path: f"Line {line}" for path, line in lines.items()}

    def located(self, diagnostics: Sequence[Diagnostic]) -> list[Problem]:
        """Begin each message with its location and field, so that it can be shown alone."""
        diagnostics = diagnostics[: limits.IMPORT_REMARKS]
        places = self.places([each.path for each in diagnostics if each.path and not each.place])
        problems = []
        for message, path, place, code in diagnostics:
            is_record = self.record_lines is not None and not place
            within = path.partition(".")[2] if is_record else path
            where = ", ".join(filter(None, (place or places.get(path), clip(within))))
            problems.append(Problem(clip(path), f"{where}: {message}" if where else message, code))
        return problems


def unknown_keys(
    data: Mapping[str, Any], known: Iterable[str], under: str = ""
) -> list[Diagnostic]:
    return [
        Diagnostic(
            f"Unknown field.{did_you_mean(key, known)}",
            f"{under}.{key}" if under else key,
            code="unknown_field",
        )
        for key in islice((key for key in data if key not in known), limits.IMPORT_REMARKS)
    ]


def _is_record(value: Any) -> bool:
    """Tell whether a value is one case or conversation, rather than a whole file on one line."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and "role" in value[0]
    return isinstance(value, dict) and not value.keys() & {"tests", "checks"}


def _bad_json(error: ValueError, line: int) -> Problem:
    cause = str(getattr(error, "msg", error)).rstrip(".")
    if getattr(error, "doc", "").startswith(("//", "/*", "#"), getattr(error, "pos", 0)):
        cause = "it allows no comments"
    column = f", column {error.colno}" if hasattr(error, "colno") else ""
    return Problem("file", f"Line {line}{column}: This is not valid JSON: {cause}.", "invalid_json")


def _listed_cases(text: str) -> int:
    """Counts the dashes of a YAML list of cases, which is a hundred times quicker than parsing."""
    text = "\n" + text
    key = _LIST_KEY.search(text)
    first = _FIRST_ITEM.match(text, key.end() if key else 0)
    if first is None:
        return 0
    end = _NEXT_KEY.search(text, first.end())
    dash = "\n" + first[1].rpartition("\n")[2] + "-"
    span = (first.end(), end.start() if end else len(text))
    return 1 + sum(text.count(dash + space, *span) for space in " \r\n")
