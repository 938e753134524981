"""Writes many rows at a tenth of the ORM's cost for each.

A statement carries many rows, since a thread must win the GIL back after each one. It can be
prepared before the workspace's lock is taken, so that only the database works under the lock.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import orjson
from django.db import connection, connections, models

from workspaces.models import Owned

Row = Mapping[str, Any]
T = TypeVar("T")

# A statement holds one of these numbers of rows, so that SQLite finds it compiled in its cache.
# From about 200 rows, SQLite 3.40 would scan the whole table for a Bloom filter in each update.
_SQLITE_SIZES = (128, 32, 8, 2, 1)


class Statement(NamedTuple):
    sql: str
    parameters: Sequence[Any]


_held: ContextVar[list[Statement] | None] = ContextVar("held_writes", default=None)


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces small enough for an `IN (…)` and for a short transaction."""
    return (items[start : start + size] for start in range(0, len(items), size))


def insert_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row], **shared: Any) -> None:
    """Rows have the same keys, `id` among them. Other columns are `shared`, or their defaults."""
    execute(inserts(model, workspace_id, rows, **shared))


def update_rows(model: type[Owned], workspace_id: UUID, rows: Sequence[Row]) -> None:
    """Rows have the same keys. `id` finds the row, and the others are written."""
    execute(updates(model, workspace_id, rows))


def execute(statements: Iterable[Statement]) -> None:
    if (held := _held.get()) is not None:
        held += statements
        return
    for statement in statements:
        with connections["default"].cursor() as cursor:
            cursor.execute(*statement)


@contextmanager
def writes_together() -> Iterator[None]:
    """Sends PostgreSQL the block's `insert_rows` and `update_rows` in one round trip.

    Any other query sends the writes before it first, so the order of statements is unchanged. Use
    it inside a transaction: an error drops the writes that were not sent.
    """
    if not _on_postgres() or _held.get() is not None:
        yield
        return
    held: list[Statement] = []
    token = _held.set(held)
    try:
        with connections["default"].execute_wrapper(partial(_after_held, held)):
            yield
    finally:
        _held.reset(token)
    _send(held)


def _after_held(held: list[Statement], query: Callable[..., Any], *arguments: Any) -> Any:
    _send(held)
    return query(*arguments)


def _send(held: list[Statement]) -> None:
    if held:
        sql = "; ".join(statement.sql for statement in held)
        parameters = [value for statement in held for value in statement.parameters]
        held.clear()
        with connections["default"].cursor() as cursor:
            cursor.execute(sql, parameters)


def inserts(
    model: type[Owned], workspace_id: UUID, rows: Sequence[Row], **shared: Any
) -> list[Statement]:
    """The statements of `insert_rows`, for `execute` to run later."""
    if not rows:
        return []
    own = list(rows[0])
    fixed = [field.attname for field in model._meta.fields if field.attname not in own]
    template = vars(model(workspace_id=workspace_id, **shared)) if fixed else {}
    constants = _prepared(model, fixed, [template])[0]
    into = f'INSERT INTO "{model._meta.db_table}" ({_listed(_stored_names(model, own + fixed))})'
    if len(rows) == 1:  # This is planned in a fraction of the time that a table expression takes.
        values = _prepared(model, own, rows)[0] + constants
        return [Statement(f"{into} VALUES ({', '.join(['%s'] * len(values))})", values)]
    select = f"SELECT {', '.join(_columns(_stored_names(model, own)))}{', %s' * len(fixed)}"
    return [
        Statement(f"{into} {select} FROM {table} AS new", [*constants, *values])
        for table, values in _tables(model, own, rows)
    ]


def updates(model: type[Owned], workspace_id: UUID, rows: Sequence[Row]) -> list[Statement]:
    """The statements of `update_rows`, for `execute` to run later."""
    if not rows:
        return []
    names = [*(name for name in rows[0] if name != "id"), "id"]
    stored = _stored_names(model, names)
    new = dict(
        zip(stored, ["%s"] * len(names) if len(rows) == 1 else _columns(stored), strict=True)
    )
    changes = ", ".join(f'"{name}" = {column}' for name, column in new.items() if name != "id")
    update = f'UPDATE "{model._meta.db_table}" AS old SET {changes}'
    # The workspace is compared as in `Scoped.by_id`.
    where = f"old.id = {new['id']} AND NULLIF(old.workspace_id, %s) IS NULL"
    ours = workspace_id if _on_postgres() else workspace_id.hex
    if len(rows) == 1:
        return [Statement(f"{update} WHERE {where}", [*_prepared(model, names, rows)[0], ours])]
    return [
        Statement(f"{update} FROM {table} AS new WHERE {where}", [*values, ours])
        for table, values in _tables(model, names, rows)
    ]


def _on_postgres() -> bool:
    return connections["default"].vendor == "postgresql"


def _stored_names(model: type[Owned], names: list[str]) -> list[str]:
    """Return the column of each field, which differs from its name if it has a `db_column`."""
    columns = _column_by_field(model)
    return [columns[name] for name in names]


@cache
def _column_by_field(model: type[Owned]) -> dict[str, str]:
    return {field.attname: field.db_column or field.attname for field in model._meta.fields}


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _columns(names: list[str]) -> list[str]:
    if _on_postgres():
        return [f'new."{name}"' for name in names]
    return [f"new.column{place}" for place in range(1, len(names) + 1)]


def _tables(model: type[Owned], names: list[str], rows: Sequence[Row]) -> Iterator[Statement]:
    """Gives the rows as table expressions. PostgreSQL reads one JSON value faster than a list."""
    if _on_postgres():
        table = f'json_populate_recordset(NULL::"{model._meta.db_table}", %s)'
        stored = _stored_names(model, names)
        for some in chunks(rows):
            records = [dict(zip(stored, row, strict=True)) for row in _prepared(model, names, some)]
            yield Statement(table, [orjson.dumps(records).decode()])
        return
    prepared, start = _prepared(model, names, rows), 0
    for size in _SQLITE_SIZES:
        while len(prepared) - start >= size:
            values = ",".join([f"({','.join(['%s'] * len(names))})"] * size)
            parameters = list(chain.from_iterable(prepared[start : start + size]))
            yield Statement(f"(VALUES {values})", parameters)
            start += size


def _prepared(model: type[Owned], names: list[str], rows: Sequence[Row]) -> list[list[Any]]:
    converters = _converters(model)
    columns = [(name, converters[name]) for name in names]
    return [
        [None if (value := row[name]) is None else convert(value) for name, convert in columns]
        for row in rows
    ]


@cache
def _converters(model: type[Owned]) -> dict[str, Callable[[Any], Any]]:
    return {field.attname: _converter(field) for field in model._meta.fields}


def _converter(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    if isinstance(field, models.UUIDField | models.ForeignKey):
        return attrgetter("hex")
    if isinstance(field, models.DateTimeField):
        return partial(field.get_db_prep_value, connection=connection, prepared=True)
    return str if type(field) in (models.CharField, models.TextField) else field.get_prep_value
