"""Checks and re-encrypts every encrypted value, found by the column prefix `sealed_`."""

from collections.abc import Iterator
from uuid import UUID

from engine.errors import RunError
from workspaces.db.locks import owned_models
from workspaces.encryption import seal, unseal
from workspaces.models import Owned


def _sealed_values() -> Iterator[tuple[type[Owned], str, UUID, str]]:
    for model in owned_models():
        for column in [f.name for f in model._meta.fields if f.name.startswith("sealed_")]:
            for row_id, value in model.everywhere.exclude(**{column: ""}).values_list("id", column):
                yield model, column, row_id, value


def count_unreadable() -> int:
    unreadable = 0
    for *_, value in _sealed_values():
        try:
            unseal(value)
        except RunError:
            unreadable += 1
    return unreadable


def reseal() -> int:
    """Encrypt everything anew with the first key. A value that was saved meanwhile is left."""
    return sum(
        model.everywhere.filter(id=row_id, **{column: value}).update(
            **{column: seal(unseal(value))}
        )
        for model, column, row_id, value in _sealed_values()
    )
