"""A JSON or YAML list of flat records, such as `{"question", "expected"}`, read like a table."""

from typing import Any

import orjson

from engine.schema.case import Case
from testcases.formats.columns import Target, target_of
from testcases.formats.headings import Headings
from testcases.formats.reading import Reading, Remark
from testcases.formats.rows import Row, check_size
from testcases.formats.source import Source
from testcases.formats.suite import listed
from testcases.formats.table import read_table

_MESSAGES = ("content", "transcript")


def recognises(source: Source) -> bool:
    """Not a Case with a mistyped key: the message has a column's name, or `expected` is there."""
    keys = source.first_record.keys()
    if keys and source.options.map:
        return True
    if "content" in keys and isinstance(source.first_record.get("expected"), dict):
        return False  # More likely `expect`, mistyped.
    others = (target_of(key) for key in keys - Case.model_fields.keys())
    return any(target and target.field in (*_MESSAGES, "expected") for target in others)


def read(source: Source) -> Reading:
    reading = Reading("records")
    records = {}
    for path, item in listed(reading, source.document, ""):
        if isinstance(item, dict):
            records[path] = item
        else:
            reading.faults.append(Remark("A case must be an object with named fields.", path))
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    check_size(len(keys), len(keys) * len(records))
    places = source.places(list(records))
    rows = [Row("", keys)]
    for key, target in zip(keys, Headings(source).targets(keys), strict=True):
        if target == Target("content"):
            reading.faults += [
                Remark("Must be text. Put a conversation under messages.", key, places[path])
                for path, record in records.items()
                if isinstance(record.get(key), dict | list)
            ]
    rows += [
        Row(places[path], [_cell(record.get(key)) for key in keys])
        for path, record in records.items()
    ]
    read_table(source, reading, rows, titled=False)
    return reading


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return getattr(value, "spelling", None) or orjson.dumps(value, default=float).decode()
