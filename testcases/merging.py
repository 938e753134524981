"""Lays a row over the case that it updates, so that a narrow spreadsheet erases nothing else."""

from typing import Any

from testcases.formats.reading import Coverage

_OTHER_WAY_TO_ASK = {"content": "transcript", "transcript": "content"}


def merged(stored: dict[str, Any], given: dict[str, Any], covers: Coverage) -> dict[str, Any]:
    """What `covers` names comes from `given` alone, so an empty cell clears its value."""
    data = {field: value for field, value in stored.items() if field not in covers.fields}
    for field, key in covers.keys:
        if field in data:
            data[field] = {name: value for name, value in data[field].items() if name != key}
    for field, value in given.items():
        if field in covers.fields or field == "name":
            data[field] = value
        elif field != "evaluations":
            data[field] = data.get(field, {}) | value
    if covers.checks and "evaluations" not in covers.fields:
        checks = given.get("evaluations", [])
        data["evaluations"] = _checks(stored.get("evaluations", []), checks, covers)
    for field, other in _OTHER_WAY_TO_ASK.items():
        if field in given and other not in given:
            data.pop(other, None)
    return data


def _checks(
    stored: list[dict[str, Any]], given: list[dict[str, Any]], covers: Coverage
) -> list[dict[str, Any]]:
    """A column's check keeps its place and, unless its type changes, its other settings."""
    new = {check["name"]: check for check in given}
    checks = []
    for check in stored:
        if check.get("name") not in covers.checks:
            checks.append(check)
        elif update := new.pop(check["name"], None):
            checks.append(check | update if check["type"] == update["type"] else update)
    return [*checks, *new.values()]
