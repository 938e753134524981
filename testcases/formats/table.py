"""A row for each case, whatever kind of file the rows came from."""

from typing import Any, NamedTuple

from engine.wording import counted, quote
from testcases.formats.columns import IGNORE, Target, plain
from testcases.formats.headings import Headings
from testcases.formats.reading import ColumnReading, Coverage, Entry, Reading, Remark, check_count
from testcases.formats.rows import Row, check_size
from testcases.formats.source import Source

_IDENTIFYING = {"name", "content", "transcript", "simulated_scenario"}
_TOTALS = {"total", "totals", "grandtotal", "sum"}
_OF_PROMPTFOO = "The column {} is promptfoo's. Import its config, or this table alone as CSV."


class _Column(NamedTuple):
    at: int
    heading: str
    target: Target
    is_check: bool


def read_table(source: Source, reading: Reading, rows: list[Row], *, titled: bool = True) -> None:
    """Adds the rows' cases to `reading`. With `titled`, other rows may stand above the header."""
    if not rows:
        return
    headings = Headings(source)
    start = headings.header_index(rows) if titled else 0
    header, body = rows[start], rows[start + 1 :]
    check_count(len(body))
    check_size(len(header.cells), len(header.cells) * len(body))
    if start:
        above = f"{counted(start, 'row')} above it, from {quote(' '.join(rows[0].cells).strip())}"
        reading.warn(f"This is the header. Left out {above}.", place=header.place)
    if titled and len(body) > 1 and _is_totals(body[-1]):
        reading.warn("Left out, since it is a row of totals.", place=body.pop().place)
    expected_as = source.options.expected_as or "judge"
    # Below a row as full as itself, it may be a case that happens to say "input".
    is_doubtful = start > 0 and rows[start - 1].filled >= header.filled
    columns = _columns(reading, headings, header, body, expected_as, is_doubtful)
    if reading.faults and not any(each.target.field in _IDENTIFYING for each in columns):
        return
    targets = [column.target for column in columns]
    covers = Coverage(
        frozenset(each.field for each in targets if not each.key and not each.check_name),
        frozenset((each.field, each.key) for each in targets if each.key),
        frozenset(name for each in targets if (name := each.check_name)),
    )
    width = len(header.cells)
    for row in body:
        if reading.is_hopeless:
            break
        if len(row.cells) > width and "".join(row.cells[width:]).strip():
            message = (
                f"This row has {len(row.cells)} cells, and the header has {width}. "
                "Put a cell that holds the separator in double quotes."
            )
            reading.faults.append(Remark(message, place=row.place, code="too_many_cells"))
        elif titled and width > 1 and row.cells == header.cells:
            reading.warn("Left out, since it repeats the header.", place=row.place)
        elif (data := _case(reading, row, columns, expected_as)) is not None:
            reading.entries.append(Entry(data, place=row.place, covers=covers))


def _is_totals(row: Row) -> bool:
    label, *others = (cell.strip() for cell in row.cells if cell.strip())
    return plain(label.removesuffix(":")) in _TOTALS and not any(map(str.isalpha, "".join(others)))


def _columns(
    reading: Reading,
    headings: Headings,
    header: Row,
    body: list[Row],
    expected_as: str,
    is_doubtful: bool,
) -> list[_Column]:
    reading.faults += headings.faults(header)
    columns: dict[Target, _Column] = {}

    def refuse(message: str, code: str = "invalid") -> None:
        reading.faults.append(Remark(message, place=header.place, code=code))

    targets = headings.targets(header.cells)
    present = set(targets)
    is_lost = not any(target and target.field in _IDENTIFYING for target in present)
    for at, (cell, target) in enumerate(zip(header.cells, targets, strict=True)):
        heading = cell.strip()
        if not heading:
            cells = [row.cells[at].strip() if at < len(row.cells) else "" for row in body]
            if _are_row_numbers(cells):
                reading.columns.append(ColumnReading("", IGNORE, "row numbers, left out"))
            elif filled := next((r for r, c in zip(body, cells, strict=True) if c), None):
                message = f"Cell {at + 1} is filled, and its column has no heading. Give it one."
                reading.faults.append(Remark(message, place=filled.place))
        elif heading.startswith("__expected") and target != Target(IGNORE):
            reading.columns.append(ColumnReading(heading, None, "unknown"))
            refuse(_OF_PROMPTFOO.format(quote(heading)), "unknown_column")
        elif target is None and (
            is_lost or is_doubtful or headings.looks_mistyped(heading, present)
        ):
            reading.columns.append(ColumnReading(heading, None, "unknown"))
            refuse(headings.unknown(heading), "unknown_column")
        elif target is None:
            reading.columns.append(ColumnReading(heading, None, "unknown, left out"))
            advice = "To use it, map it to a field or to variables.NAME."
            reading.warn(
                f"Left out the unknown column {quote(heading)}. {advice}", "", header.place
            )
        else:
            reading.columns.append(ColumnReading(heading, str(target), target.meaning(expected_as)))
            if target in columns:
                both = f"{quote(columns[target].heading)} and {quote(heading)}"
                refuse(f"The columns {both} both give {target}. Map one to something else.")
            elif target.field != IGNORE:
                columns[target] = _Column(at, heading, target, target.check_name is not None)
    if is_lost:
        refuse("No column holds the user's message. Map one to content, or rename it question.")
    # Whole fields first, so that single entries and checks are added to them.
    return sorted(columns.values(), key=lambda each: bool(each.target.key or each.is_check))


def _are_row_numbers(cells: list[str]) -> bool:
    first = 0 if cells[:1] == ["0"] else 1
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells, first))


def _case(
    reading: Reading, row: Row, columns: list[_Column], expected_as: str
) -> dict[str, Any] | None:
    data: dict[str, Any] = {}
    faults = len(reading.faults)
    for at, heading, target, is_check in columns:
        if at >= len(row.cells) or not (cell := row.cells[at].strip()):
            continue
        try:
            value = target.value(cell.replace("\r\n", "\n"))
            if is_check:
                _part(data, "evaluations", list).append(target.check(value, expected_as))
            elif target.key:
                _part(data, target.field, dict)[target.key] = value
            elif target.field in data:
                raise ValueError(f"Another cell of this row gives {target} too.")
            else:
                data[target.field] = value
        except ValueError as error:
            reading.faults.append(Remark(str(error), heading, row.place))
    return data if len(reading.faults) == faults else None


def _part(data: dict[str, Any], field: str, kind: type) -> Any:
    if not isinstance(part := data.setdefault(field, kind()), kind):
        raise ValueError(
            f"The cell for {field} must hold {'a list' if kind is list else 'an object'}."
        )
    return part
