"""Reads Excel workbooks: it chooses the sheet that holds the cases, and turns its cells
into text.
"""

import io
from collections.abc import Callable, Collection
from datetime import date, datetime, time
from typing import Any, NamedTuple

from engine import limits
from engine.errors import Invalid, Problem, did_you_mean
from engine.formats.csv_text import unguarded
from engine.wording import counted, listing, quote
from testcases.imports.formats.headings import Headings
from testcases.imports.formats.number_formats import UnknownFormat, is_regional, shown
from testcases.imports.formats.parsed_file import Diagnostic, ParsedFile
from testcases.imports.formats.rows import HEADER_WITHIN, Row, check_size, filled_rows
from testcases.imports.formats.source import Source, TableRefused
from testcases.imports.formats.table import read_table
from testcases.imports.formats.unpacking import NOT_A_WORKBOOK, Package, SheetDetails


class CellDiagnostics(NamedTuple):
    """Holds the faults and warnings of single cells, by their position in a row."""

    faults: dict[int, list[Diagnostic]]
    regional_dates: dict[int, list[str]]

    def add_to(self, parsed_file: ParsedFile, *, left_out: Collection[int] = ()) -> None:
        for at in sorted(self.faults.keys() - set(left_out)):
            parsed_file.faults += self.faults[at]
        dates = self.regional_dates
        if cells := [cell for at in dates if at not in left_out for cell in dates[at]]:
            parsed_file.warn(
                f"Read {listing(cells)} with the year first, as in 2024-03-15, since each computer "
                "shows that date format in its own way. For another spelling, type it as text."
            )


def recognises(source: Source) -> bool:
    return source.syntax == "xlsx"


def read(source: Source) -> ParsedFile:
    parsed_file, headings = ParsedFile("xlsx"), Headings(source)

    def has_cases(rows: list[Row]) -> bool:
        return any(headings.score(row.cells) for row in rows[:-1][:HEADER_WITHIN])

    rows, diagnostics = chosen_rows(source, parsed_file, has_cases)
    diagnostics.add_to(parsed_file, left_out=read_table(source, parsed_file, rows))
    return parsed_file


def chosen_rows(
    source: Source, parsed_file: ParsedFile, has_cases: Callable[[list[Row]], bool]
) -> tuple[list[Row], CellDiagnostics]:
    """Return the rows of the sheet that was asked for, or else of the only one that `has_cases`."""
    from python_calamine import CalamineError, CalamineWorkbook

    package = Package(source.data)
    parsed_file.sheets = list(package.sheets)
    if source.options.sheet:
        names = [_named(parsed_file, source.options.sheet)]
    else:
        names = [name for name, sheet in package.sheets.items() if not sheet.is_hidden]
        if hidden := [quote(name) for name, sheet in package.sheets.items() if sheet.is_hidden]:
            parsed_file.warn(f"Left out {counted(len(hidden), 'hidden sheet')}: {listing(hidden)}.")
    packed, details = package.check_sheets(names)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(packed))
        tables, diagnostics = {}, {}
        for name in names:
            sheet = book.get_sheet_by_name(name)
            grid, diagnostics[name] = _formatted(sheet, details[name])
            if rows := _rows(sheet, grid):
                tables[name] = rows
    except CalamineError:
        raise Invalid.at("file", NOT_A_WORKBOOK) from None
    likely = [name for name, rows in tables.items() if has_cases(rows)] or list(tables)[:1]
    if len(likely) > 1:
        message = f"The sheets {listing(list(map(quote, likely)))} hold cases. Choose one."
        raise TableRefused([Problem("sheet", message, "required")], [], parsed_file.sheets)
    if not likely:
        return [], CellDiagnostics({}, {})
    parsed_file.sheet = likely[0]
    if others := [quote(name) for name in tables if name != parsed_file.sheet]:
        parsed_file.warn(
            f"Read the sheet {quote(parsed_file.sheet)}, and left out {listing(others)}."
        )
    if hidden_rows := details[parsed_file.sheet].hidden_rows:
        numbers = listing(list(map(str, hidden_rows)))
        parsed_file.warn(
            f"Read {counted(len(hidden_rows), 'hidden row')} like any other: {numbers}."
        )
    return tables[parsed_file.sheet], diagnostics[parsed_file.sheet]


def _named(parsed_file: ParsedFile, wanted: str) -> str:
    numbered = {str(number): name for number, name in enumerate(parsed_file.sheets, 1)}
    by_name = numbered | {name.strip().casefold(): name for name in parsed_file.sheets}
    if wanted.casefold() in by_name:
        return by_name[wanted.casefold()]
    hint = did_you_mean(wanted, parsed_file.sheets) or f" It has {listing(parsed_file.sheets)}."
    problem = Problem("sheet", f"The workbook has no sheet {quote(wanted)}.{hint}")
    raise TableRefused([problem], [], parsed_file.sheets)


def _formatted(sheet: Any, details: SheetDetails) -> tuple[list[list[Any]], CellDiagnostics]:
    """Read a sheet's values, and replace each that has a format with the text that it shows."""
    grid = sheet.to_python()
    top, left = (edge + 1 for edge in sheet.start or (0, 0))
    diagnostics = CellDiagnostics(
        {column - left: each for column, each in details.faults.items()}, {}
    )
    for (row, column), code in details.formats.items():
        at = column - left
        if not (0 <= row - top < len(grid) and 0 <= at < sheet.width):
            continue
        if isinstance(value := grid[row - top][at], str | bool):
            continue
        if is_regional(code):
            diagnostics.regional_dates.setdefault(at, []).append(_cell_name(row, column))
            continue
        try:
            grid[row - top][at] = shown(value, code, _text(value))
        except (UnknownFormat, ArithmeticError):
            if len(faults := diagnostics.faults.setdefault(at, [])) < limits.IMPORT_REMARKS:
                message = (
                    f"What the cell {_cell_name(row, column)} shows cannot be told from its "
                    "format. Type it as text, or save the sheet as CSV."
                )
                faults.append(Diagnostic(message, place=f"Row {row}"))
    return grid, diagnostics


def _cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, place = divmod(column - 1, 26)
        letters = chr(ord("A") + place) + letters
    return f"{letters}{row}"


def _rows(sheet: Any, grid: list[list[Any]]) -> list[Row]:
    top, left = sheet.start or (0, 0)
    merged, across = 0, {}
    # A value that is merged downwards is meant for each row that has anything else in it.
    for (first, column), (last, end) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            covered = grid[first - top : last - top + 1]
            merged += len(covered)
            check_size(0, merged)
            if end > column and covered and covered[0][column - left] != "":
                across[first + 1] = slice(column - left + 1, end - left + 1)
            for cells in covered[1:]:
                if cells.count("") < len(cells):
                    cells[column - left] = covered[0][column - left]
    return filled_rows(
        Row(f"Row {number}", list(map(_text, cells)), across.get(number) if filled == 1 else None)
        for number, cells in enumerate(grid, top + 1)
        if (filled := len(cells) - cells.count(""))
    )


def _text(value: Any) -> str:
    """Write a value as Excel shows an unformatted cell, but with dates in ISO 8601."""
    match value:
        case str():
            return unguarded(value)
        case bool():
            return str(value).lower()
        case float():
            is_whole = value.is_integer() and abs(value) < 1e21
            return str(int(value)) if is_whole else f"{value:.15g}"
        case datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case time():
            return value.isoformat("auto" if value.second else "minutes")
        case date():
            return value.isoformat()
    return str(value)
