"""Merges a row into the case that it updates, so that fields without a column are kept."""

from typing import Any

from engine.errors import Invalid
from engine.schema.case import Case
from testcases.imports.formats.columns import EXPECTED
from testcases.imports.formats.parsed_file import CoveredFields

_OTHER_WAY_TO_ASK = {"content": "transcript", "transcript": "content"}
_WOULD_ERASE = (
    "This would erase the stored case's {}, since it differs from the first message. "
    "Edit the case itself, or {}."
)


def merged(stored: dict[str, Any], given: dict[str, Any], covers: CoveredFields) -> dict[str, Any]:
    """Merge the given fields into the stored case.

    What `covers` names comes from `given` alone, so an empty cell clears its value.
    """
    if "content" in covers.fields and _stands_for_more(stored, given, covers):
        given = {field: value for field, value in given.items() if field != "content"}
        given |= {"content": stored["content"]} if "content" in stored else {}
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


def _stands_for_more(stored: dict[str, Any], given: dict[str, Any], covers: CoveredFields) -> bool:
    """Tell whether the message is only the start of a stored transcript, or of a message with
    files.

    Raises `Invalid` if it is another message, which would erase those.
    """
    said, parts = given.get("content", ""), stored.get("content")
    if "transcript" in stored and "transcript" not in covers.fields and said:
        refusal = _WOULD_ERASE.format("transcript", "add an empty transcript column to replace it")
    elif (
        isinstance(parts, list)
        and any(part["type"] != "text" for part in parts)
        and isinstance(said, str)
        and "transcript" not in given
        # An export sets every field of the case, though an older one has no setup.
        and not covers.fields >= Case.model_fields.keys() - {"setup"}
    ):
        refusal = _WOULD_ERASE.format("files", "list its parts in a content:json column")
    else:
        return False
    if isinstance(said, str) and said.split() == Case.parse(stored).opening.split():
        return True
    raise Invalid.at("content", refusal)


def _checks(
    stored: list[dict[str, Any]], given: list[dict[str, Any]], covers: CoveredFields
) -> list[dict[str, Any]]:
    """Merge the checks.

    A column's check keeps its position and, unless its type changes, its other settings.
    """
    new = {check["name"]: check for check in given}
    checks = []
    for check in stored:
        if check.get("name") not in covers.checks:
            checks.append(check)
        elif update := new.pop(check["name"], None):
            if covers.keeps_expected_type and check["name"] == EXPECTED and "value" in check:
                update = {"type": check["type"], "value": update["reference"]}
            checks.append(check | update if check["type"] == update["type"] else update)
    return [*checks, *new.values()]
