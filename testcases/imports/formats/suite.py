"""Imports Greenroom's own YAML, JSON and JSON Lines: a suite file, `tests:` alone, a list of cases,
or one case.
"""

from typing import Any

from engine.schema.case import Case
from testcases.imports.formats.reading import AssistantSetup, Entry, Reading, Remark, numbered
from testcases.imports.formats.source import Source, unknown_keys

_KEYS = ("assistant", "spec", "tests", "$schema")
# The API adds these fields to a case. They are ignored, so that its response can be imported as it
# is.
_READ_ONLY = frozenset(
    {"id", "assistant", "case_hash", "last_run_status", "last_run", "stale", "archived"}
    | {"unproved", "managed_by", "problems", "created_at"}
)


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Reading:
    document = source.document
    reading = Reading(source.syntax if source.record_lines is None else "jsonl")
    if not isinstance(document, dict):
        add_cases(reading, document, "")
    elif "tests" not in document and document.keys() & Case.model_fields.keys():
        add_case(reading, document, "")
    else:
        # Users keep YAML anchors under `x-` keys.
        keys = {key: None for key in document if not key.startswith("x-")}
        reading.faults += unknown_keys(keys, _KEYS)
        add_cases(reading, document.get("tests"), "tests")
        if isinstance(document.get("spec"), dict):
            reading.setup = AssistantSetup(document["spec"])
    return reading


def listed(reading: Reading, items: Any, path: str) -> list[tuple[str, Any]]:
    """Give each item of a list with its path."""
    if not isinstance(items, list):
        if items is not None:
            reading.faults.append(Remark("Must be a list of cases.", path))
        return []
    return numbered(items, path)


def add_cases(reading: Reading, items: Any, path: str) -> None:
    for place, item in listed(reading, items, path):
        add_case(reading, item, place)


def add_case(reading: Reading, item: Any, path: str) -> None:
    if not isinstance(item, dict):
        reading.faults.append(Remark("A case must be an object with named fields.", path))
    elif item.keys() == {"file"}:
        message = "The server reads no other files. Use greenroom push, or import that file."
        reading.faults.append(Remark(message, path))
    else:
        if "last_run_status" in item:
            item = {key: value for key, value in item.items() if key not in _READ_ONLY}
        reading.entries.append(Entry(item, path))
