"""Lists come in pages. The cursor is the last id seen, so a page costs the same at any depth."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar, cast
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel, Field, create_model

from api.resource import Resource
from engine.schema.base import Strict
from workspaces.models import Owned

R = TypeVar("R", bound=Owned)

LARGEST_PAGE = 1000


class Paging(Strict):
    cursor: UUID | None = None
    """Follow `next` rather than setting this."""
    page_size: int = Field(100, ge=1, le=LARGEST_PAGE)


@cache
def page_of(item: type[BaseModel]) -> type[BaseModel]:
    return create_model(f"{item.__name__}Page", results=list[item], next=str | None)  # type: ignore[valid-type]


def next_link(view: Resource, cursor: UUID) -> str:
    query = view.request.query_params.copy()
    query["cursor"] = str(cursor)
    return view.link(f"{view.request.path}?{query.urlencode()}")


def page(
    view: Resource,
    rows: QuerySet[R],
    paging: Paging,
    show: type[BaseModel] | Callable[[list[R]], Iterable[Any]],
) -> dict[str, Any]:
    """Return one page of `rows`, oldest first unless they are ordered by `-id`.

    `show` is a response model, or a function that converts the rows.
    """
    newest_first = rows.query.order_by == ("-id",)
    if paging.cursor:
        rows = rows.filter(**{"id__lt" if newest_first else "id__gt": paging.cursor})
    found = list(rows.order_by("-id" if newest_first else "id")[: paging.page_size + 1])
    shown, following = found[: paging.page_size], None
    if len(found) > len(shown):
        following = next_link(view, shown[-1].id)
    if isinstance(show, type):
        results = map(cast(type[BaseModel], show).model_validate, shown)
        return {"results": list(results), "next": following}
    return {"results": list(show(shown)), "next": following}
