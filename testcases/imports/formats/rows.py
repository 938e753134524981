"""Holds a table's rows as text, and limits how many there may be."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from engine import limits
from engine.errors import Invalid
from testcases.imports.formats.parsed_file import check_count

HEADER_WITHIN = 30
"""How many filled rows are searched for the header."""
MOST_ROWS = limits.CASES_PER_REQUEST + HEADER_WITHIN


class Row(NamedTuple):
    place: str
    cells: list[str]
    merged_over: slice | None = None
    """The other columns that its only filled cell is merged across."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def filled_rows(rows: Iterable[Row]) -> list[Row]:
    """Collect the rows that are not empty.

    Past a limit, stop without reading the rest of the file.
    """
    found, cells = [], 0
    for row in islice((row for row in rows if "".join(row.cells).strip()), MOST_ROWS + 1):
        found.append(row)
        cells += len(row.cells)
        check_size(len(row.cells), cells)
    check_count(len(found) - HEADER_WITHIN)
    return found


def check_size(columns: int, cells: int) -> None:
    if columns > limits.IMPORT_COLUMNS or cells > limits.IMPORT_CELLS:
        most = f"{limits.IMPORT_COLUMNS:,} columns and {limits.IMPORT_CELLS:,} cells"
        advice = "Empty ones count too, so look for a stray cell far from the rest."
        raise Invalid.at("file", f"A table may span {most}. {advice}", "too_large")
