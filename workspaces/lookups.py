"""Reads rows by equal columns, with SQL that is written once.

The ORM spends several times longer on building a small query than the database does on answering
it. The reads that every request or production call makes come through here.
"""

from collections.abc import Callable
from functools import cache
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
    return _reader(model, only, lock, tuple(equal))(equal)


@cache
def _reader(
    model: type[M], only: tuple[str, ...], lock: str, keys: tuple[str, ...]
) -> Callable[[dict[str, Any]], list[M]]:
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

    def read(equal: dict[str, Any]) -> list[M]:
        connection = connections["default"]
        values = [fields[key].get_db_prep_value(equal[key], connection) for key in keys]
        with connection.cursor() as cursor:
            cursor.execute(statement, values)
            found = compiler.apply_converters(cursor.fetchall(), converters)
        return [model.from_db("default", names, row) for row in found]

    return read
