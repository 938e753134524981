"""Reads rows by equal columns, with SQL that is written once.

The ORM spends several times longer on building a small query than the database does on answering
it. The reads that every request or production call makes come through here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar
from uuid import UUID

from django.db import connections, models

from workspaces.errors import NotFound
from workspaces.models import Owned
from workspaces.models.base import UnscopedQuery

M = TypeVar("M", bound=models.Model)
R = TypeVar("R", bound=Owned)


def owned_rows(
    model: type[R], workspace_id: UUID, *, only: tuple[str, ...] = (), **equal: Any
) -> list[R]:
    """As `model.objects.of(workspace_id).filter(**equal).only(*only)`, in no order."""
    if not isinstance(workspace_id, UUID):
        raise UnscopedQuery(f"{workspace_id!r} is not a workspace.")
    return rows(model, only=only, workspace_id=workspace_id, **equal)


def owned_row(model: type[R], workspace_id: UUID, **equal: Any) -> R:
    """As `model.objects.find`."""
    for row in owned_rows(model, workspace_id, **equal):
        return row
    raise NotFound(f"There is no such {model._meta.verbose_name}.")


def rows(model: type[M], *, only: tuple[str, ...] = (), lock: str = "", **equal: Any) -> list[M]:
    """Of any tenant. `lock` is PostgreSQL's clause; on SQLite a transaction locks everything."""
    return _read([(_select(model, only, lock, tuple(equal)), equal)])[0]


def all_owned_rows(workspace_id: UUID, *tables: type[Owned]) -> list[list[Any]]:
    """Reads the workspace's rows of several small tables, on PostgreSQL in one round trip."""
    if not isinstance(workspace_id, UUID):
        raise UnscopedQuery(f"{workspace_id!r} is not a workspace.")
    equal = {"workspace_id": workspace_id}
    queries = [(_select(table, (), "", tuple(equal)), equal) for table in tables]
    if connections["default"].vendor == "postgresql":
        return _read(queries)
    return [_read([query])[0] for query in queries]


@dataclass(frozen=True)
class _Select:
    model: type[models.Model]
    sql: str
    names: list[str]
    keys: list["models.Field[Any, Any]"]
    convert: Callable[[list[Any]], Iterable[Any]]


def _read(queries: list[tuple[_Select, dict[str, Any]]]) -> list[list[Any]]:
    connection, found = connections["default"], list[list[Any]]()
    values = [
        key.get_db_prep_value(equal[key.attname], connection)
        for select, equal in queries
        for key in select.keys
    ]
    with connection.cursor() as cursor:
        cursor.execute("; ".join(select.sql for select, _ in queries), values)
        for select, _ in queries:
            if found:
                cursor.nextset()
            converted = select.convert(cursor.fetchall())
            found.append([select.model.from_db("default", select.names, row) for row in converted])
    return found


@cache
def _select(
    model: type[models.Model], only: tuple[str, ...], lock: str, keys: tuple[str, ...]
) -> _Select:
    fields = {field.attname: field for field in model._meta.fields}
    names = [name for name in fields if not only or name in ("id", *only)]
    compiler = model._base_manager.values_list(*names).order_by().query.get_compiler("default")
    select, _ = compiler.as_sql()
    converters = compiler.get_converters([column for column, _, _ in compiler.select])
    tests = {key: f'"{fields[key].column}" = %s' for key in keys}
    if tests.keys() >= {"id", "workspace_id"}:
        tests["workspace_id"] = "NULLIF(workspace_id, %s) IS NULL"  # As in `Scoped.by_id`.
    statement = f"{select} WHERE {' AND '.join(tests.values())}"
    if compiler.connection.vendor == "postgresql":
        statement += f" {lock}"
    convert = partial(compiler.apply_converters, converters=converters)
    return _Select(model, statement, names, [fields[key] for key in keys], convert)
