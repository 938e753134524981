"""The routes that manage secrets. None of them returns a secret's value."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from assistants.dependents import change_secret
from workspaces import secrets
from workspaces.models import Secret
from workspaces.secrets import SecretSettings


class SecretOut(Shape):
    id: UUID
    name: str
    origin: str
    created_at: datetime


class Secrets(Resource):
    @operation("read", "admin", query=Paging, returns=page_of(SecretOut))
    def get(self, query: Paging) -> Any:
        """List secrets, without their values"""
        return page(self, Secret.objects.of(self.workspace_id), query, SecretOut)

    @operation("admin", body=SecretSettings, returns=SecretOut, status=201)
    def post(self, body: SecretSettings) -> Any:
        """Add a secret"""
        return SecretOut.model_validate(secrets.create_secret(self.actor, body))


class OneSecret(Resource):
    @operation("read", "admin", returns=SecretOut)
    def get(self, name: str) -> Any:
        """Read a secret's name and origin"""
        return SecretOut.model_validate(Secret.objects.find(self.workspace_id, name=name))

    @operation("admin", body=SecretSettings, returns=SecretOut)
    def put(self, name: str, body: SecretSettings) -> Any:
        """Replace a secret"""
        return SecretOut.model_validate(change_secret(self.actor, name, body.model_dump()))

    @operation("admin", changes=SecretSettings, returns=SecretOut)
    def patch(self, name: str, changes: object) -> Any:
        """Change a secret

        A new `origin` needs the `value` again. The name cannot change while a live version uses it.
        """
        return SecretOut.model_validate(change_secret(self.actor, name, changes))

    @operation("admin")
    def delete(self, name: str) -> None:
        """Delete a secret"""
        secrets.delete_secret(self.actor, name)
