"""Writes many rows at a tenth of the ORM's cost for each.

SQLite runs one prepared statement for every row. PostgreSQL would plan each anew, so it gets all
the rows as one JSON value.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar
from uuid import UUID

import orjson
from django.db import connections, models

from workspaces.models import Owned

Row = Mapping[str, Any]
T = TypeVar("T")


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces small enough for an `IN (…)` and for a short transaction."""
    return (items[start : start + size] for start in range(0, len(items), size))


def insert_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row], **shared: Any) -> None:
    """Rows have the same keys, `id` among them. Other columns are `shared`, or their defaults."""
    if not rows:
        return
    template = vars(model(workspace_id=workspace_id, **shared))
    own = list(rows[0])
    fixed = [field.attname for field in model._meta.fields if field.attname not in own]
    constants = _prepared(model, fixed, [template])[0]
    into = f'INSERT INTO "{model._meta.db_table}" ({_listed(own + fixed)})'
    if _on_postgres():
        select = f"SELECT {_listed(own)}{', %s' * len(fixed)} FROM {_recordset(model)}"
        _execute_as_json(f"{into} {select}", model, rows, before=constants)
    else:
        values = [row + constants for row in _prepared(model, own, rows)]
        _execute_each(f"{into} VALUES ({', '.join(['%s'] * len(own + fixed))})", values)


def update_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row]) -> None:
    """Rows have the same keys. `id` finds the row, and the others are written."""
    if not rows:
        return
    names = [name for name in rows[0] if name != "id"]
    update = f'UPDATE "{model._meta.db_table}" AS old SET'
    ours = "NULLIF(old.workspace_id, %s) IS NULL"  # As in `Scoped.by_id`.
    if _on_postgres():
        changes = _listed(names, '"{0}" = new."{0}"')
        statement = f"{update} {changes} FROM {_recordset(model)} AS new WHERE old.id = new.id"
        _execute_as_json(f"{statement} AND {ours}", model, rows, after=[workspace_id])
    else:
        changes = _listed(names, '"{0}" = %s')
        values = [[*row, workspace_id.hex] for row in _prepared(model, [*names, "id"], rows)]
        _execute_each(f"{update} {changes} WHERE id = %s AND {ours}", values)


def _on_postgres() -> bool:
    return connections["default"].vendor == "postgresql"


def _listed(names: Iterable[str], form: str = '"{0}"') -> str:
    return ", ".join(map(form.format, names))


def _recordset(model: type[Owned]) -> str:
    return f'json_populate_recordset(NULL::"{model._meta.db_table}", %s)'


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
    return str if type(field) in (models.CharField, models.TextField) else field.get_prep_value


def _execute_each(statement: str, rows: list[list[Any]]) -> None:
    with connections["default"].cursor() as cursor:
        cursor.executemany(statement, rows)


def _execute_as_json(
    statement: str,
    model: type[Owned],
    rows: Sequence[Row],
    before: Sequence[Any] = (),
    after: Sequence[Any] = (),
) -> None:
    names = list(rows[0])
    with connections["default"].cursor() as cursor:
        for some in chunks(rows):
            records = [dict(zip(names, row, strict=True)) for row in _prepared(model, names, some)]
            cursor.execute(statement, [*before, orjson.dumps(records).decode(), *after])
