"""Writes many rows with one prepared statement, at a tenth of the ORM's cost for each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar
from uuid import UUID

from django.db import connections, models

from workspaces.models import Owned

Row = Mapping[str, Any]
T = TypeVar("T")


def insert_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row], **shared: Any) -> None:
    """Rows have the same keys, `id` among them. Other columns are `shared`, or their defaults."""
    if not rows:
        return
    template = model(workspace_id=workspace_id, **shared)
    fixed = [field.attname for field in model._meta.fields if field.attname not in rows[0]]
    constants = _prepared(model, fixed, [{name: getattr(template, name) for name in fixed}])[0]
    names = [*rows[0], *fixed]
    _execute(
        f"INSERT INTO {_quoted(model._meta.db_table)} ({', '.join(map(_quoted, names))}) "
        f"VALUES ({', '.join(['%s'] * len(names))})",
        [values + constants for values in _prepared(model, list(rows[0]), rows)],
    )


def update_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row]) -> None:
    """Rows have the same keys. `id` finds the row, and the others are written."""
    if not rows:
        return
    names = [name for name in rows[0] if name != "id"]
    scope = _prepared(model, ["workspace_id"], [{"workspace_id": workspace_id}])[0]
    _execute(
        f"UPDATE {_quoted(model._meta.db_table)} "
        f"SET {', '.join(f'{_quoted(name)} = %s' for name in names)} "
        "WHERE id = %s AND NULLIF(workspace_id, %s) IS NULL",  # As in `Scoped.by_id`.
        [values + scope for values in _prepared(model, [*names, "id"], rows)],
    )


def _prepared(model: type[Owned], names: list[str], rows: Sequence[Row]) -> list[list[Any]]:
    fields = {field.attname: field for field in model._meta.fields}
    columns = [(name, _converter(fields[name])) for name in names]
    return [
        [None if (value := row[name]) is None else convert(value) for name, convert in columns]
        for row in rows
    ]


def _converter(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    if isinstance(field, models.UUIDField | models.ForeignKey):
        return attrgetter("hex")
    if isinstance(field, models.DateTimeField):
        return partial(field.get_db_prep_value, connection=connections["default"], prepared=True)
    return field.get_prep_value


def _quoted(name: str) -> str:
    return f'"{name}"'


def _execute(statement: str, rows: list[list[Any]]) -> None:
    with connections["default"].cursor() as cursor:
        cursor.executemany(statement, rows)


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces small enough for an `IN (…)` and for a short transaction."""
    return (items[start : start + size] for start in range(0, len(items), size))
