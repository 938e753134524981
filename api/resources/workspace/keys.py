"""The routes that manage a workspace's API keys."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from workspaces.access import keys
from workspaces.access.keys import NewKey
from workspaces.actors import Scope
from workspaces.models import ApiKey


class KeyOut(Shape):
    id: UUID
    name: str
    prefix: str
    scopes: list[Scope]
    made_by: str
    """The member who is responsible for the key. The key ends when they leave, and loses scopes
    when their role is lowered.
    """
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    last_used_at: datetime | None


class NewKeyOut(KeyOut):
    api_key: str
    """The key itself, which is shown only in this response."""


class Keys(Resource):
    @operation("admin", query=Paging, returns=page_of(KeyOut))
    def get(self, query: Paging) -> Any:
        """List API keys"""
        return page(self, ApiKey.objects.of(self.workspace_id), query, KeyOut)

    @operation("admin", body=NewKey, returns=NewKeyOut, status=201)
    def post(self, body: NewKey) -> Any:
        """Make an API key

        It can have no scope that the caller's key lacks, and cannot outlive it.
        """
        key, token = keys.create_key(self.actor, body)
        return NewKeyOut(**dict(KeyOut.model_validate(key)), api_key=token)


class OneKey(Resource):
    @operation("admin")
    def delete(self, id: UUID) -> None:
        """Revoke an API key"""
        keys.revoke_key(self.actor, id)


class KeyTakeOver(Resource):
    @operation("admin", returns=KeyOut)
    def post(self, id: UUID) -> Any:
        """Take over an API key

        The maker of the caller's key answers for it from then on, so it outlasts its first maker.
        """
        return KeyOut.model_validate(keys.take_over_key(self.actor, id))
