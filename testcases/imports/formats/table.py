"""Turns each row of a table into a case, whatever kind of file the rows came from."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from engine.wording import quote
from testcases.imports.formats.cell_data import CellData
from testcases.imports.formats.columns import EXPECTED, IGNORE, ColumnTarget, expected_check
from testcases.imports.formats.headings import Headings
from testcases.imports.formats.layout import case_rows, check_unheaded
from testcases.imports.formats.parsed_file import (
    ColumnReading,
    CoveredFields,
    Diagnostic,
    ParsedCase,
    ParsedFile,
)
from testcases.imports.formats.rows import Row
from testcases.imports.formats.source import Source

_ASKING = {"content", "transcript", "simulated_scenario"}
_IDENTIFYING = {"name", *_ASKING}
_TAKING_AN_ANSWER = ("judge", "equals", "contains", "similar")
_OF_PROMPTFOO = "The column {} is promptfoo's. Import its config, or this table alone as CSV."


class Column(NamedTuple):
    at: int
    heading: str
    target: ColumnTarget
    is_check: bool


def read_table(source: Source, parsed_file: ParsedFile, rows: list[Row]) -> set[int]:
    """Add the rows' cases to `reading`, and return the positions of the columns that were left
    out.
    """
    if not rows:
        return set()
    headings = Headings(source)
    start = headings.header_index(rows)
    header = rows[start]
    targets = enumerate(headings.targets(header.cells))
    asking = {at for at, target in targets if target and target.field in _ASKING}
    body = case_rows(parsed_file, rows, start, asking)
    # If the row above is as full, this row may be a case that happens to say "input".
    is_doubtful = start > 0 and rows[start - 1].filled >= header.filled
    columns = read_columns(source, parsed_file, header, body, is_doubtful=is_doubtful)
    covers, cell_data = coverage(source, columns), CellData()

    def value(target: ColumnTarget, cell: str) -> Any:
        return target.value(cell.replace("\r\n", "\n"), cell_data)

    for place, cells, _ in body if columns else ():
        if parsed_file.has_too_many_faults:
            break
        filled = [(c, cell) for c in columns if c.at < len(cells) and (cell := cells[c.at].strip())]
        if (data := case_of(source, parsed_file, place, filled, value)) is not None:
            parsed_file.entries.append(ParsedCase(data, place=place, covers=covers))
    headed = {at for at, cell in enumerate(header.cells) if cell.strip()}
    return headed - {column.at for column in columns}


def coverage(source: Source, columns: Iterable[Column]) -> CoveredFields:
    targets = [column.target for column in columns]
    return CoveredFields(
        frozenset(each.field for each in targets if not each.key and not each.check_name),
        frozenset((each.field, each.key) for each in targets if each.key),
        frozenset(name for each in targets if (name := each.check_name)),
        keeps_expected_type=source.options.expected_as is None,
    )


def read_columns(
    source: Source,
    parsed_file: ParsedFile,
    header: Row,
    body: list[Row],
    *,
    is_doubtful: bool = False,
) -> list[Column]:
    """Return the columns that the import uses. Return none if no column identifies a row's case."""
    headings, expected_as = Headings(source), source.options.expected_as or "judge"
    parsed_file.faults += headings.faults(header)
    columns: dict[ColumnTarget, Column] = {}

    def refuse(message: str, code: str = "invalid") -> None:
        parsed_file.faults.append(Diagnostic(message, place=header.place, code=code))

    targets = headings.targets(header.cells)
    present = set(targets)
    is_unsupported = not any(target and target.field in _IDENTIFYING for target in present)
    for at, (cell, target) in enumerate(zip(header.cells, targets, strict=True)):
        heading = cell.strip()
        if not heading:
            check_unheaded(parsed_file, body, at)
        elif heading.lower().startswith("__expected") and target != ColumnTarget(IGNORE):
            parsed_file.columns.append(ColumnReading(heading, None, "unknown"))
            refuse(_OF_PROMPTFOO.format(quote(heading)), "unknown_column")
        elif target is None and (
            is_unsupported or is_doubtful or headings.looks_mistyped(heading, present)
        ):
            parsed_file.columns.append(ColumnReading(heading, None, "unknown"))
            refuse(headings.unknown(heading), "unknown_column")
        elif target is None:
            parsed_file.columns.append(ColumnReading(heading, None, "unknown, left out"))
            advice = "To use it, map it to a field or to variables.NAME."
            parsed_file.warn(
                f"Left out the unknown column {quote(heading)}. {advice}", "", header.place
            )
        else:
            parsed_file.columns.append(
                ColumnReading(heading, str(target), target.meaning(expected_as))
            )
            if target in columns:
                both = f"{quote(columns[target].heading)} and {quote(heading)}"
                refuse(f"The columns {both} both give {target}. Map one to something else.")
            elif target.field != IGNORE:
                columns[target] = Column(at, heading, target, target.check_name is not None)
                if variable := headings.shadowed(heading, target):
                    message = (
                        f"Read the column {quote(heading)} as {target.meaning(expected_as)}. "
                        f"If it is the draft's variable, map it to variables.{variable}."
                    )
                    parsed_file.warn(message, place=header.place)
    if is_unsupported:
        refuse("No column holds the user's message. Map one to content, or rename it question.")
        return []
    # Whole fields come first, so that single entries and checks are added to them.
    return sorted(columns.values(), key=lambda each: bool(each.target.key or each.is_check))


def case_of(
    source: Source,
    parsed_file: ParsedFile,
    place: str,
    cells: Iterable[tuple[Column, Any]],
    read: Callable[[ColumnTarget, Any], Any],
) -> dict[str, Any] | None:
    """Build a case from a row's filled cells. If a cell has a fault, record it and return None."""
    data: dict[str, Any] = {}
    faults, expected_as = len(parsed_file.faults), source.options.expected_as or "judge"
    for (_, heading, target, is_check), cell in cells:
        try:
            value = read(target, cell)
            if is_check:
                check = target.check(value, expected_as)
                keeps_type = target.field == "expected" and not source.options.expected_as
                _put_check(_part(data, "evaluations", list), check, keeps_type=keeps_type)
            elif target.key:
                _part(data, target.field, dict)[target.key] = value
            elif target.field in data:
                raise ValueError(f"Another cell of this row gives {target} too.")
            else:
                data[target.field] = value
        except ValueError as error:
            parsed_file.faults.append(Diagnostic(str(error), heading, place))
    if isinstance(checks := data.get("evaluations"), list):
        data["evaluations"] = [check for check in checks if not _lacks_its_answer(check)]
    return data if len(parsed_file.faults) == faults else None


def _put_check(checks: list[Any], new: dict[str, Any], *, keeps_type: bool) -> None:
    """Merge a column's check into the one of the same name in the row's `evaluations`,
    or add it.
    """
    for at, old in enumerate(checks):
        if isinstance(old, dict) and old.get("name") == new["name"]:
            if keeps_type:
                new = expected_check(str(old.get("type")), new["reference"])
            checks[at] = old | new if old.get("type") == new["type"] else new
            return
    checks.append(new)


def _lacks_its_answer(check: Any) -> bool:
    """Tell whether a check lacks its expected answer.

    An export writes such a check beside the `expected` cell, and emptying the cell removes it.
    """
    is_expected = isinstance(check, dict) and check.get("name") == EXPECTED
    needs_one = is_expected and check.get("type") in _TAKING_AN_ANSWER
    return needs_one and not check.keys() & {"value", "reference", "rubric"}


def _part(data: dict[str, Any], field: str, kind: type) -> Any:
    if not isinstance(part := data.setdefault(field, kind()), kind):
        raise ValueError(
            f"The cell for {field} must hold {'a list' if kind is list else 'an object'}."
        )
    return part
