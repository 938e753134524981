"""The routes that read, change and delete the workspace, and read its audit log."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.schema.base import Strict
from workspaces.access.members import WorkspaceSettings, update_workspace
from workspaces.models import AuditEvent
from workspaces.removal import delete_workspace


class WorkspaceOut(Shape):
    id: UUID
    name: str
    max_concurrency: int | None
    requests_per_minute: int | None


class AuditEventOut(Shape):
    id: UUID
    created_at: datetime
    actor: str
    action: str
    subject: str
    detail: dict[str, Any]


class Confirmation(Strict):
    confirm: str
    """The workspace's name."""


class ThisWorkspace(Resource):
    @operation("read", "test", "write", "admin", returns=WorkspaceOut)
    def get(self) -> Any:
        """Read the key's workspace"""
        return WorkspaceOut.model_validate(self.actor.workspace)

    @operation("admin", changes=WorkspaceSettings, returns=WorkspaceOut)
    def patch(self, changes: object) -> Any:
        """Change the workspace's name or caps"""
        return WorkspaceOut.model_validate(update_workspace(self.actor, changes))

    @operation("admin", query=Confirmation)
    def delete(self, query: Confirmation) -> None:
        """Delete the workspace, with everything in it"""
        delete_workspace(self.workspace_id, confirmation=query.confirm)


class AuditLog(Resource):
    @operation("admin", query=Paging, returns=page_of(AuditEventOut))
    def get(self, query: Paging) -> Any:
        """Read the audit log, newest first"""
        events = AuditEvent.objects.of(self.workspace_id).order_by("-id")
        return page(self, events, query, AuditEventOut)
