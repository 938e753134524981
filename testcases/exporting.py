"""Exports an assistant's active cases as a file that imports as the same cases."""

from typing import Any, Literal, NamedTuple

import orjson

from assistants.models import Assistant
from engine.formats import csv_text
from engine.formats.yaml_text import write_yaml
from engine.schema.case import Case
from testcases.finding import active_cases, case_data
from testcases.imports.formats.columns import (
    AS_JSON,
    EXPECTED,
    answer_key,
    expected_check,
    items_of,
)

ExportFormat = Literal["yaml", "json", "csv"]

_FIRST = ("name", "content", "expected", "tags")
# Every field has a column, so that importing the file undoes any edit made since.
_COLUMNS = [*_FIRST, *(field for field in Case.model_fields if field not in _FIRST)]
_TEXTS = ("name", "content", "expected", "simulated_scenario", "test_type")


class Export(NamedTuple):
    text: str
    media_type: str
    filename: str


def export_cases(assistant: Assistant, form: ExportFormat) -> Export:
    cases = [case_data(stored) for stored in active_cases(assistant).select_related("snapshot")]
    filename = f"{assistant.slug}-tests.{form}"
    if form == "csv":
        return Export(_csv(cases), csv_text.MEDIA_TYPE, filename)
    if form == "yaml":
        return Export(write_yaml({"tests": cases}), "application/yaml; charset=utf-8", filename)
    text = orjson.dumps({"tests": cases}, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    return Export(text.decode(), "application/json", filename)


def _csv(cases: list[dict[str, Any]]) -> str:
    rows = [dict(_cell(*item) for item in _with_expected(case).items()) for case in cases]
    exact = sorted({column for row in rows for column in row if column.endswith(AS_JSON)})
    header = list(dict.fromkeys([*(c + AS_JSON if c == "setup" else c for c in _COLUMNS), *exact]))
    return csv_text.write_csv([header, *([row.get(column) for column in header] for row in rows)])


def _with_expected(case: dict[str, Any]) -> dict[str, Any]:
    """Move the check that an `expected` column created back into that column."""
    checks = list(case.get("evaluations", ()))
    at = next((at for at, check in enumerate(checks) if check.get("name") == EXPECTED), None)
    if at is None or not _is_plain(answer := checks[at].get(key := answer_key(checks[at]["type"]))):
        return case
    if checks[at:] == [expected_check("judge", answer)]:
        checks.pop()
    else:  # Its type, settings and place stay among the evaluations, and the answer fills them.
        checks[at] = {name: value for name, value in checks[at].items() if name != key}
    return {**case, "expected": answer, "evaluations": checks or None}


def _cell(field: str, value: Any) -> tuple[str, Any]:
    if field == "setup" or (field in _TEXTS and not _is_plain(value)):
        return field + AS_JSON, orjson.dumps(value).decode()
    if field in ("tags", "previous_names"):
        text = ", ".join(value)
        if not text.startswith("[") and items_of(text) == value and _is_plain(text):
            return field, text
    return field, value


def _is_plain(value: Any) -> bool:
    """Tell whether text survives an import, which trims cells and normalizes their line breaks."""
    if not isinstance(value, str) or not value or value != value.strip():
        return False
    return "\r" not in value and "\0" not in value
