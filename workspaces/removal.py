"""Deletes a workspace, so that nothing of it stays in the database or among the uploads."""

import contextlib
from uuid import UUID

from django.apps import apps
from django.core.files.storage import default_storage

from engine.errors import Invalid
from workspaces.db.locks import locked, purge, purge_large_tables
from workspaces.models import Member, User


def delete_workspace(workspace_id: UUID, *, confirmation: str) -> None:
    """Delete the workspace, and users who have no other. `confirmation` must be its name."""
    with locked(workspace_id) as workspace:
        if confirmation != workspace.name:
            raise Invalid.at("confirm", "To delete the workspace, give its name exactly.")
    purge_large_tables(workspace_id)
    with locked(workspace_id) as workspace:
        # A turn takes no lock on the workspace, but it locks its assistant or its run to write.
        for table in ("assistants.Assistant", "runs.Run"):
            list(apps.get_model(table).objects.of(workspace).select_for_update().values_list("id"))
        people = list(Member.objects.of(workspace).values_list("user_id", flat=True))
        purge(workspace_id)
        elsewhere = Member.everywhere.filter(user__in=people).values("user_id")
        User.objects.filter(id__in=people).exclude(id__in=elsewhere).delete()
        workspace.delete()
    with contextlib.suppress(FileNotFoundError):
        for name in default_storage.listdir(str(workspace_id))[1]:
            default_storage.delete(f"{workspace_id}/{name}")
        default_storage.delete(str(workspace_id))
