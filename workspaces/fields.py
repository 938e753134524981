"""Defines columns that take whatever users and models write, alike on SQLite and PostgreSQL."""

from typing import TYPE_CHECKING, Any, TypedDict

import orjson
from django.db import models

if TYPE_CHECKING:
    _AnyText = models.TextField[Any, Any]
    _Text = models.TextField[str, str]
else:
    _AnyText = _Text = models.TextField


class CleanTextField(_Text):
    """Stores text without NUL, which PostgreSQL refuses."""

    def get_prep_value(self, value: Any) -> Any:
        return value.replace("\0", "\ufffd") if isinstance(value, str) else value


class JsonTextField(_AnyText):
    """Stores JSON as text, since `jsonb` reorders keys and refuses NUL. Bytes are taken as JSON."""

    def get_prep_value(self, value: Any) -> str | None:
        if value is None:
            return None
        return (value if isinstance(value, bytes) else orjson.dumps(value)).decode()

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else orjson.loads(value)

    def to_python(self, value: Any) -> Any:
        return value


class _Link(TypedDict):
    on_delete: Any
    db_constraint: bool
    db_index: bool
    related_name: str


# These options suit a foreign key on a large table. It has no index of its own, because each index
# there starts with the workspace. It has no constraint either, so `db.locks.purge` deletes what a
# cascade would.
LOOSE: _Link = {
    "on_delete": models.DO_NOTHING,
    "db_constraint": False,
    "db_index": False,
    "related_name": "+",
}
