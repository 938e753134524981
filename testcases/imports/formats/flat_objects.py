"""Imports a JSON or YAML list of flat objects, such as `{"question", "expected"}`, as a table."""

import json
from functools import cache, partial
from typing import Any

from engine.schema.case import Case
from testcases.imports.formats.cell_data import CellData
from testcases.imports.formats.columns import ColumnTarget, target_of
from testcases.imports.formats.parsed_file import Diagnostic, ParsedCase, ParsedFile
from testcases.imports.formats.rows import Row, check_size
from testcases.imports.formats.source import Source
from testcases.imports.formats.suite import listed
from testcases.imports.formats.table import case_of, coverage, read_columns

_MESSAGES = ("content", "transcript")


def recognises(source: Source) -> bool:
    """Tell flat objects from Cases with a mistyped key.

    A flat object has `expected`, or holds its message under a column's name.
    """
    keys = source.first_record.keys()
    if keys and source.options.map:
        return True
    if "content" in keys and isinstance(source.first_record.get("expected"), dict):
        return False  # This is more likely a mistyped `expect`.
    others = (target_of(key) for key in keys - Case.model_fields.keys())
    return any(target and target.field in (*_MESSAGES, "expected") for target in others)


def read(source: Source) -> ParsedFile:
    parsed_file = ParsedFile("records")
    records = {}
    for path, item in listed(parsed_file, source.document, ""):
        if isinstance(item, dict):
            records[path] = item
        else:
            parsed_file.faults.append(
                Diagnostic("A case must be an object with named fields.", path)
            )
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    check_size(len(keys), len(keys) * len(records))
    places = source.places(list(records))
    rows = (Row(places[path], [_text(each.get(k)) for k in keys]) for path, each in records.items())
    # Only a blank key has its values looked at before they are read.
    body = [] if all(map(str.strip, keys)) else list(rows)
    columns = read_columns(source, parsed_file, Row("", keys), body)
    covers, read_value = cache(partial(coverage, source)), partial(_value, CellData())
    for path, record in records.items() if columns else ():
        if parsed_file.has_too_many_faults:
            break
        # A key that is absent leaves a stored value alone. One that is null or "" clears it.
        own = tuple(column for column in columns if keys[column.at] in record)
        cells = []
        for column in own:
            value = record[key := keys[column.at]]
            if type(value) is float and not column.target.takes_data:
                value = source.as_typed[int(path)].get(key, value)
            if value not in (None, ""):
                cells.append((column, value))
        if (data := case_of(source, parsed_file, places[path], cells, read_value)) is not None:
            parsed_file.entries.append(ParsedCase(data, place=places[path], covers=covers(own)))
    return parsed_file


def _value(cell_data: CellData, target: ColumnTarget, value: Any) -> Any:
    """Convert a value.

    Text is read like a cell but not trimmed, and lists and objects stay as they are where the field
    takes them.
    """
    if target.is_json and not isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        if target.takes_data:
            return target.from_data(value)
        if target.field == "content":
            raise ValueError("Must be text. Put a conversation under messages.")
        if isinstance(value, list) and not target.key:
            raise ValueError("Must be one value, not a list. If the list is the text, quote it.")
    elif target.key and target.takes_data and not isinstance(value, str):
        return value
    return target.value(_text(value), cell_data)


def _text(value: Any) -> str:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "" if value is None else getattr(value, "spelling", None) or str(value)
