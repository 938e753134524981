"""Writes CSV that a spreadsheet opens as text. `unguarded` gives each cell back exactly."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

MEDIA_TYPE = "text/csv; charset=utf-8"

_SIGN = r"[-=+@\uff0d\uff1d\uff0b\uff20]"
_FORMULA = rf"[\t\r\n]|\s*+{_SIGN}"
_MONTH = r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A number, date or time would come back spelled another way. Plain numbers, such as a cost,
# are left to be added up.
_FIGURE = (
    r"(?!(?:0|[1-9][0-9]{0,10})(?:\.[0-9]++)?\Z)(?=\D{0,12}\d)"
    rf"(?:[-\d .,:/%()$€£]|(?:{_MONTH})[a-z]{{0,6}}+)++(?:e[-+]?\d++|[ap]m)?\Z"
)
# Text that already has apostrophes there gets one more, so that taking one off is always right.
_NOT_TEXT = re.compile(rf"'*+(?:{_FORMULA}|{_FIGURE}|(?:true|false)\Z)", re.IGNORECASE)
# Where the list separator is a semicolon, a spreadsheet overlooks the quotes. It starts a cell
# at each semicolon, and a row at each line break.
_INNER_FORMULA = rf"""(?='*+[ "]*+{_SIGN})"""
_BEFORE_A_FORMULA = re.compile(rf"([;\t\r\n]){_INNER_FORMULA}")
_INNER_GUARD = re.compile(rf"([;\t\r\n])'{_INNER_FORMULA}")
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
    """The text that was written, without the apostrophes that kept it text."""
    if "'" not in cell:
        return cell
    text = cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell) else cell
    return _INNER_GUARD.sub(r"\1", text)


def _guarded(text: str) -> str:
    text = _BEFORE_A_FORMULA.sub(r"\1'", text)
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _guarded(value)
    if isinstance(value, dict | list):
        return _guarded(orjson.dumps(value).decode())
    return str(value).lower() if isinstance(value, bool) else value
