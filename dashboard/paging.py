"""Splits rows into pages by id, so that the last page is as quick to read as the first."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest

from engine.errors import Invalid
from workspaces.models import Owned

M = TypeVar("M", bound=Owned)


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    previous: UUID | None
    next: UUID | None


def paged(
    request: HttpRequest, rows: QuerySet[M], *, size: int = 50, oldest_first: bool = False
) -> Page[M]:
    """Return the page that `?after=` or `?before=` names. `parts/pager.html` renders its links."""
    after, before = id_in(request, "after"), id_in(request, "before")
    rising = oldest_first != bool(before)
    if edge := before or after:
        rows = rows.filter(id__gt=edge) if rising else rows.filter(id__lt=edge)
    found = list(rows.order_by("id" if rising else "-id")[: size + 1])
    more, found = len(found) > size, found[:size]
    if not found:
        return Page([], after, before)
    if before:
        return Page(found[::-1], found[-1].id if more else None, found[0].id)
    return Page(found, found[0].id if after else None, found[-1].id if more else None)


def id_in(request: HttpRequest, name: str) -> UUID | None:
    try:
        return UUID(request.GET[name]) if request.GET.get(name) else None
    except ValueError:
        raise Invalid.at(name, "Must be an id.") from None
