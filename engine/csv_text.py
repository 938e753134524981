"""Writes CSV that a spreadsheet opens as text. `unguarded` gives each cell back exactly."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

MEDIA_TYPE = "text/csv; charset=utf-8"

# Text that already begins with apostrophes gets one more, so that taking one off is always right.
_LIKE_A_FORMULA = re.compile(r"'*+(?:[\t\r\n]|\s*+[-=+@\uff0d\uff1d\uff0b\uff20])")
# Without this mark, Excel reads UTF-8 as the local code page.
_BYTE_ORDER_MARK = "\ufeff"


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """One piece of text for each row, the header among them. A cell is any JSON value or None."""
    writer = csv.writer(_Echo())
    mark = _BYTE_ORDER_MARK
    for row in rows:
        yield mark + writer.writerow(map(_cell, row))
        mark = ""


def write_csv(rows: Iterable[Iterable[Any]]) -> str:
    return "".join(csv_lines(rows))


def unguarded(cell: str) -> str:
    """The text that was written, without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _LIKE_A_FORMULA.match(cell) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _LIKE_A_FORMULA.match(value) else value
    if isinstance(value, bool | dict | list):
        return orjson.dumps(value).decode()
    return value
