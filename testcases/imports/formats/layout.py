"""Tells a spreadsheet's case rows from its titles, totals and malformed rows."""

from collections.abc import Collection

from engine.wording import counted, quote
from testcases.imports.formats.columns import IGNORE, plain
from testcases.imports.formats.parsed_file import ColumnReading, Diagnostic, ParsedFile, check_count
from testcases.imports.formats.rows import Row, check_size

_TOTALS = {"total", "totals", "grandtotal", "sum"}


def case_rows(
    parsed_file: ParsedFile, rows: list[Row], start: int, asking: Collection[int]
) -> list[Row]:
    """Return the case rows below the header, which is at `start`.

    The columns at `asking` hold the message.
    """
    header, body = rows[start], rows[start + 1 :]
    width = len(header.cells)
    check_count(len(body))
    check_size(width, width * len(body))
    if start:
        above = f"{counted(start, 'row')} above it, from {quote(' '.join(rows[0].cells).strip())}"
        parsed_file.warn(f"This is the header. Left out {above}.", place=header.place)
    if len(body) > 1 and _is_totals(body[-1], asking, len(body) - 1):
        message = "Left out, since it is a row of totals. If it is a case, move it up."
        parsed_file.warn(message, place=body.pop().place)
    found = []
    for row in body:
        if len(row.cells) > width and "".join(row.cells[width:]).strip():
            message = (
                f"This row has {len(row.cells)} cells, and the header has {width}. "
                "Put a cell that holds the separator in double quotes."
            )
            parsed_file.faults.append(Diagnostic(message, place=row.place, code="too_many_cells"))
            if parsed_file.has_too_many_faults:
                break
        elif width > 1 and row.cells == header.cells:
            parsed_file.warn("Left out, since it repeats the header.", place=row.place)
        elif row.merged_over and any(header.cells[row.merged_over]):
            title = quote("".join(row.cells).strip())
            parsed_file.warn(f"Left out {title}, a title merged across columns.", place=row.place)
        else:
            found.append(row)
    return found


def _is_totals(row: Row, asking: Collection[int], above: int) -> bool:
    """Tell whether a row holds totals.

    A case named "sum" has a question, while a totals row at most counts the questions.
    """
    label, *others = (cell.strip() for cell in row.cells if cell.strip())
    if plain(label.removesuffix(":")) not in _TOTALS or any(map(str.isalpha, "".join(others))):
        return False
    asked = {cell.strip() for at, cell in enumerate(row.cells) if at in asking}
    return asked <= {"", label, str(above)}


def check_unheaded(parsed_file: ParsedFile, body: list[Row], at: int) -> None:
    """Check that each column without a heading is empty or only numbers the rows."""
    cells = [row.cells[at].strip() if at < len(row.cells) else "" for row in body]
    if _are_row_numbers(cells):
        parsed_file.columns.append(ColumnReading("", IGNORE, "row numbers, left out"))
    elif filled := next((row for row, cell in zip(body, cells, strict=True) if cell), None):
        message = f"Cell {at + 1} is filled, and its column has no heading. Give it one."
        parsed_file.faults.append(Diagnostic(message, place=filled.place))


def _are_row_numbers(cells: list[str]) -> bool:
    first = 0 if cells[:1] == ["0"] else 1
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells, first))
