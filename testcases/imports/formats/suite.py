"""Imports Greenroom's own YAML, JSON and JSON Lines: a suite file, `tests:` alone, a list of cases,
or one case.
"""

from typing import Any

from engine.schema.case import Case
from testcases.imports.formats.parsed_file import (
    AssistantSetup,
    Diagnostic,
    ParsedCase,
    ParsedFile,
    numbered,
)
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


def read(source: Source) -> ParsedFile:
    document = source.document
    parsed_file = ParsedFile(source.syntax if source.record_lines is None else "jsonl")
    if not isinstance(document, dict):
        add_cases(parsed_file, document, "")
    elif "tests" not in document and document.keys() & Case.model_fields.keys():
        add_case(parsed_file, document, "")
    else:
        # Users keep YAML anchors under `x-` keys.
        keys = {key: None for key in document if not key.startswith("x-")}
        parsed_file.faults += unknown_keys(keys, _KEYS)
        add_cases(parsed_file, document.get("tests"), "tests")
        if isinstance(document.get("spec"), dict):
            parsed_file.setup = AssistantSetup(document["spec"])
    return parsed_file


def listed(parsed_file: ParsedFile, items: Any, path: str) -> list[tuple[str, Any]]:
    """Give each item of a list with its path."""
    if not isinstance(items, list):
        if items is not None:
            parsed_file.faults.append(Diagnostic("Must be a list of cases.", path))
        return []
    return numbered(items, path)


def add_cases(parsed_file: ParsedFile, items: Any, path: str) -> None:
    for place, item in listed(parsed_file, items, path):
        add_case(parsed_file, item, place)


def add_case(parsed_file: ParsedFile, item: Any, path: str) -> None:
    if not isinstance(item, dict):
        parsed_file.faults.append(Diagnostic("A case must be an object with named fields.", path))
    elif item.keys() == {"file"}:
        message = "The server reads no other files. Use greenroom push, or import that file."
        parsed_file.faults.append(Diagnostic(message, path))
    else:
        if "last_run_status" in item:
            item = {key: value for key, value in item.items() if key not in _READ_ONLY}
        parsed_file.entries.append(ParsedCase(item, path))
