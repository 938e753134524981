"""Scopes every query to a tenant: `objects` raises unless it is given a workspace."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeVar
from uuid import UUID

from django.db import models
from django.db.models.functions import NullIf
from django.db.models.lookups import IsNull
from django.utils import timezone

from workspaces.errors import NotFound
from workspaces.fields import LOOSE
from workspaces.ids import new_id

M = TypeVar("M", bound=models.Model)


class Workspace(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.CharField(max_length=200)
    max_concurrency = models.PositiveIntegerField(null=True)
    requests_per_minute = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)


class UnscopedQuery(RuntimeError):
    pass


class Scoped(models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        raise UnscopedQuery(f"Use {self.model.__name__}.objects.of(workspace).")

    def of(self, workspace: Workspace | UUID) -> models.QuerySet[M]:
        if not isinstance(workspace, Workspace | UUID):
            raise UnscopedQuery(f"{workspace!r} is not a workspace.")
        return super().get_queryset().filter(workspace=workspace)

    def by_id(self, workspace_id: UUID, ids: Iterable[UUID]) -> models.QuerySet[M]:
        """Select the workspace's rows with these ids, always found through the primary key."""
        return self.by_key(workspace_id, id__in=ids)

    def by_key(self, workspace_id: UUID, **lookup: Any) -> models.QuerySet[M]:
        """Select the workspace's rows through an index that starts with one of these columns.

        A planner that takes a tenant to be small would scan all of its rows instead, so the
        workspace is compared in a form that no index serves.
        """
        ours = IsNull(NullIf("workspace_id", models.Value(workspace_id)), True)
        return super().get_queryset().filter(ours, **lookup)

    def find(self, workspace: Workspace | UUID, *related: str, **lookup: Any) -> M:
        """Return the one row that matches, with its `related` rows joined, or raise `NotFound`."""
        rows = self.of(workspace).filter(**lookup)
        for row in (rows.select_related(*related) if related else rows)[:1]:
            return row
        raise NotFound(f"There is no such {self.model._meta.verbose_name}.")

    def create(self, **values: Any) -> M:
        return super().get_queryset().create(**values)


class Owned(models.Model):
    """Is the base of every table whose rows belong to one workspace."""

    id = models.UUIDField(primary_key=True, default=new_id)
    workspace = models.ForeignKey(Workspace, **LOOSE)
    created_at = models.DateTimeField(default=timezone.now)

    # This is for code that serves all tenants, such as key lookup, claiming and maintenance.
    everywhere: ClassVar[models.Manager[Self]] = models.Manager()
    objects: ClassVar[Scoped[Self]] = Scoped()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        for related in self._state.fields_cache.values():
            if isinstance(related, Owned) and related.workspace_id != self.workspace_id:
                raise UnscopedQuery(f"{type(related).__name__} belongs to another workspace.")
        super().save(*args, **kwargs)


def unique(name: str, *fields: str, **options: Any) -> models.UniqueConstraint:
    """Make a constraint that the fields are unique within a workspace."""
    return models.UniqueConstraint(name=name, fields=["workspace", *fields], **options)


def index(name: str, *fields: str, **options: Any) -> models.Index:
    return models.Index(name=name, fields=["workspace", *fields], **options)
