"""Carries a case's messages over when its type changes between one call and a conversation.

The two show their messages in different controls. This renames what was posted, so it works on a
form that is half filled in or has mistakes.
"""

from typing import Any
from uuid import uuid4

from django.http import QueryDict

from dashboard.cases.script import FORM_KEYS
from engine import limits

LAID_OUT_FOR = "laid_out_for"
"""This hidden control holds the type that the form was rendered for."""

Row = dict[str, str]


class CannotRetype(Exception):
    """The new type has no place for something that the case holds."""


def retyped(posted: QueryDict, drawn: dict[str, Any]) -> QueryDict:
    """Return the posted data with the messages moved into the controls of the chosen type."""
    before = posted.get(LAID_OUT_FOR, "")
    talks = posted.get("test_type", before) == "conversation"
    if not before or talks == (before == "conversation"):
        return posted
    if not talks and posted.get("simulated_scenario", "").strip():
        raise CannotRetype("Only a conversation has a simulated user. Empty the scenario first.")
    if len(str([drawn.get(key) for key in FORM_KEYS])) > limits.EDITED_CHARACTERS:
        raise CannotRetype("This case's messages are too long to be moved in a page.")
    message = {"role": "user"} | _row(posted, "message")
    one_call, turns = [*_rows(posted, "history"), message], _rows(posted, "transcript")
    said = list(filter(_says_something, one_call + turns if talks else turns + one_call))

    moved = posted.copy()
    for name in posted:
        if name.partition(".")[0] in FORM_KEYS:
            del moved[name]
    # A control that is not posted would fall back to its stored value.
    moved.update(dict.fromkeys(("transcript", "history"), ""))
    moved.update({f"message.{name}": "" for name in message})
    if talks:
        _add_rows(moved, "transcript", said or [{"role": "user"}])
        return moved
    if said and said[-1]["role"] == "user":
        for name, text in said.pop().items():
            moved[f"message.{name}"] = text
    _add_rows(moved, "history", said)
    return moved


def _row(posted: QueryDict, prefix: str) -> Row:
    names = (name for name in posted if name.startswith(f"{prefix}."))
    return {name[len(prefix) + 1 :]: ",".join(posted.getlist(name)) for name in names}


def _rows(posted: QueryDict, name: str) -> list[Row]:
    keys = filter(None, ",".join(posted.getlist(name)).split(","))
    return [{"role": "user"} | _row(posted, f"{name}.{key}") for key in keys]


def _says_something(row: Row) -> bool:
    return any(text for name, text in row.items() if name != "role")


def _add_rows(posted: QueryDict, name: str, rows: list[Row]) -> None:
    for row in rows:
        key = f"new{uuid4().hex[:8]}"
        posted.appendlist(name, key)
        posted.update({f"{name}.{key}.{control}": text for control, text in row.items()})
