"""promptfoo's tests as a table: `__expected` and the like, and a variable in each other column."""

import re
from collections.abc import Iterator
from typing import Any

from engine.errors import Invalid, did_you_mean
from engine.wording import quote
from testcases.formats.delimited import rows_of, separator_of
from testcases.formats.promptfoo.assertions import TYPES
from testcases.formats.reading import ColumnReading, Reading, check_count
from testcases.formats.rows import Row
from testcases.formats.source import Source
from testcases.formats.workbook import chosen_rows

_TELLING = re.compile(r"\s*+[^\n]{0,20000}?(?<!\w)__(?:expected|description|metadata)")
_ASSERTION = re.compile(
    r"(not-)?((?:trajectory:)?[a-z][\w-]*)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL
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
    return bool(_TELLING.match(source.text))


def table_tests(source: Source, reading: Reading) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each test with its line or row. `doubts` holds what may be mistyped in it."""
    if source.syntax == "xlsx":
        rows = chosen_rows(source, reading, lambda rows: False)
    else:
        rows = rows_of(source, separator_of(source, lambda cells: 0))
    check_count(len(rows) - 1)
    if not rows:
        return
    headings = [cell.strip() for cell in rows[0].cells]
    reading.columns += [_column(rows[0], heading) for heading in headings if heading]
    for row in rows[1:]:
        if "".join(row.cells[len(headings) :]).strip():
            counts = f"{len(row.cells)} cells, and the header has {len(headings)}"
            raise Invalid.at("file", f"{row.place}: This row has {counts}.", "too_many_cells")
        yield row.place, _test(headings, row.cells)


def _column(header: Row, heading: str) -> ColumnReading:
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
    hint = did_you_mean(heading, [*_MEANINGS, "__expected", "__metadata:KEY"])
    message = f"{header.place}: Unknown column {quote(heading)}.{hint}"
    raise Invalid.at("file", message, "unknown_column")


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
        else:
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
        if found and found[4] is not None and (hint := did_you_mean(kind, TYPES)):
            doubts.append(f"{quote(cell)} names no type, so a reply must equal all of it.{hint}")
        return {"type": "equals", "value": cell}
    value: Any = found[4] and found[4].strip()
    if value and kind.endswith(("-any", "-all")):
        value = _items(value)
    return {"type": (found[1] or "") + kind, "value": value or None, "threshold": found[3]}


def _items(text: str) -> list[str]:
    items = (item.replace("\\,", ",").strip() for item in _UNESCAPED_COMMA.split(text))
    return [item for item in items if item]
