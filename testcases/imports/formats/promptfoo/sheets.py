"""Reads promptfoo's tests from a table, in which each column is a variable or a special one such as
`__expected`.
"""

import re
from collections.abc import Sequence
from typing import Any

from engine import limits
from engine.errors import did_you_mean
from engine.wording import quote
from testcases.imports.formats.delimited import first_rows, rows_of, separator_of
from testcases.imports.formats.headings import Headings
from testcases.imports.formats.layout import case_rows, check_unheaded
from testcases.imports.formats.parsed_file import ColumnReading, Diagnostic, ParsedFile
from testcases.imports.formats.promptfoo.assertions import TYPES
from testcases.imports.formats.rows import HEADER_WITHIN, Row
from testcases.imports.formats.source import Source
from testcases.imports.formats.workbook import chosen_rows

_TELLING = re.compile(r"__(?:expected|description|metadata)", re.IGNORECASE)
_HEAD = 64 * 1024
_ASSERTION = re.compile(
    r"(not-)?((?:trajectory:)?[A-Za-z][\w-]*)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL
)
_THRESHOLD = re.compile(r"__config:__expected(\d{0,3}):threshold")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_SHORTHANDS = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_MEANINGS = {
    "__description": "the case's name",
    "__threshold": "the test's threshold",
    "__metric": "the name of its checks",
    "__prefix": "text before the prompt",
    "__suffix": "text after the prompt",
    "__providerOutput": "a given output",
}
_SIMILAR_IN_A_TABLE = 0.8


def is_promptfoo_table(source: Source) -> bool:
    """Tell whether a table is promptfoo's.

    A cell below the header that says `__expected` does not make it so.
    """
    if not _TELLING.search(source.text, 0, _HEAD):
        return False
    rows = [Row("", cells) for cells in first_rows(source, separator_of(source, _score))]
    if (start := _header_index(rows)) is None:
        return False
    score = Headings(source).score
    return not any(row.filled >= rows[start].filled and score(row.cells) for row in rows[:start])


def table_tests(source: Source, parsed_file: ParsedFile) -> list[tuple[str, dict[str, Any]]]:
    """Give each test with its line or row. Warnings of possible typos go in `doubts`."""
    if source.syntax == "xlsx":
        rows, diagnostics = chosen_rows(source, parsed_file, lambda rows: False)
        diagnostics.add_to(parsed_file)
    else:
        rows = rows_of(source, separator_of(source, _score))
    if not rows:
        return []
    start = _header_index(rows) or 0
    headings = list(map(_spelled, rows[start].cells))
    variables = {at for at, heading in enumerate(headings) if heading and heading[:2] != "__"}
    body = case_rows(parsed_file, rows, start, variables)
    for at, heading in enumerate(headings):
        if not heading:
            check_unheaded(parsed_file, body, at)
            continue
        parsed_file.columns.append(column := _column(heading))
        if column.field is None:
            hint = did_you_mean(heading, [*_MEANINGS, "__expected", "__metadata:KEY"])
            message = f"Unknown column {quote(heading)}.{hint}"
            parsed_file.faults.append(Diagnostic(message, "", rows[start].place, "unknown_column"))
        elif heading in headings[:at] and not heading.startswith("__expected"):
            message = f"Two columns are named {quote(heading)}. Rename or remove one."
            parsed_file.faults.append(Diagnostic(message, place=rows[start].place))
    return [(row.place, _test(headings, row.cells)) for row in body]


def _score(cells: Sequence[str]) -> int:
    return sum(bool(_TELLING.match(cell.strip())) for cell in cells[: limits.IMPORT_COLUMNS])


def _header_index(rows: list[Row]) -> int | None:
    return next((at for at, row in enumerate(rows[:HEADER_WITHIN]) if _score(row.cells)), None)


def _spelled(cell: str) -> str:
    """Give promptfoo's own headings its letter case. Variables and metadata keys keep theirs."""
    heading = cell.strip()
    if not heading.startswith("__"):
        return heading
    if heading.lower().startswith("__metadata:"):
        return f"__metadata:{heading.partition(':')[2]}"
    return next((each for each in _MEANINGS if each.lower() == heading.lower()), heading.lower())


def _column(heading: str) -> ColumnReading:
    if not heading.startswith("__"):
        return ColumnReading(heading, f"variables.{heading}", f"the variable {heading}")
    if heading.startswith("__expected"):
        return ColumnReading(heading, "evaluations", "an assertion")
    if heading.startswith("__metadata:"):
        return ColumnReading(heading, "tags", "tags")
    if _THRESHOLD.fullmatch(heading):
        return ColumnReading(heading, "evaluations", "an assertion's threshold")
    if heading in _MEANINGS:
        return ColumnReading(heading, heading, _MEANINGS[heading])
    return ColumnReading(heading, None, "unknown")


def _test(headings: list[str], cells: list[str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "metadata": {}, "options": {}, "doubts": []}
    assertions, thresholds = {}, {}
    for at, heading in enumerate(headings):
        cell = cells[at].replace("\r\n", "\n") if at < len(cells) else ""
        if heading and not heading.startswith("__"):
            test["vars"][heading] = cell
        elif not heading or not cell.strip():
            continue
        elif heading.startswith("__expected"):
            assertions[at] = _assertion(cell.strip(), test["doubts"])
        elif heading.startswith("__metadata:"):
            key = heading.removeprefix("__metadata:")
            test["metadata"][key.removesuffix("[]")] = _items(cell) if key.endswith("[]") else cell
        elif found := _THRESHOLD.fullmatch(heading):
            thresholds[found[1]] = cell.strip()
        elif heading in ("__prefix", "__suffix"):
            test["options"][heading[2:]] = cell
        elif heading in _MEANINGS:
            test[heading[2:]] = cell.strip()
    metric = test.pop("metric", None)
    for at, assertion in assertions.items():
        # A threshold column without a number is for every assertion that has none of its own.
        own = thresholds.get(headings[at].removeprefix("__expected")) or assertion.get("threshold")
        usual = _SIMILAR_IN_A_TABLE if assertion["type"].endswith("similar") else None
        assertion |= {"threshold": own or thresholds.get("") or usual, "metric": metric}
    return test | {"assert": list(assertions.values())}


def _assertion(cell: str, doubts: list[str]) -> dict[str, Any]:
    found = _ASSERTION.fullmatch(cell)
    kind = _SHORTHANDS.get(found[2], found[2]) if found else ""
    if not found or kind not in TYPES:
        if found and found[4] is not None and (hint := did_you_mean(kind.lower(), TYPES)):
            doubts.append(f"{quote(cell)} names no type, so a reply must equal all of it.{hint}")
        return {"type": "equals", "value": cell}
    value: Any = found[4] and found[4].strip()
    return {"type": (found[1] or "") + kind, "value": value or None, "threshold": found[3]}


def _items(text: str) -> list[str]:
    items = (item.replace("\\,", ",").strip() for item in _UNESCAPED_COMMA.split(text))
    return [item for item in items if item]
