from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import Field

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from assistants import providers
from assistants.models import Provider
from assistants.providers import ProviderSettings


class PriceOut(Shape):
    input: Decimal
    output: Decimal


class ProviderOut(Shape):
    id: UUID
    name: str
    base_url: str
    has_api_key: bool
    max_concurrency: int
    requests_per_minute: int | None
    max_retries: int
    timeout_seconds: float
    prices: dict[str, PriceOut] = Field(description="USD per million tokens.")
    stand_in: bool
    """The demo's script answers, not a model."""
    created_at: datetime


class Providers(Resource):
    @operation("read", "admin", query=Paging, returns=page_of(ProviderOut))
    def get(self, query: Paging) -> Any:
        """List providers"""
        return page(self, Provider.objects.of(self.workspace_id), query, ProviderOut)

    @operation("admin", body=ProviderSettings, returns=ProviderOut, status=201)
    def post(self, body: ProviderSettings) -> Any:
        """Add a provider"""
        return ProviderOut.model_validate(providers.create_provider(self.actor, body))


class OneProvider(Resource):
    @operation("read", "admin", returns=ProviderOut)
    def get(self, name: str) -> Any:
        """Read a provider"""
        return ProviderOut.model_validate(Provider.objects.find(self.workspace_id, name=name))

    @operation("admin", body=ProviderSettings, returns=ProviderOut)
    def put(self, name: str, body: ProviderSettings) -> Any:
        """Replace a provider's settings"""
        changes = body.model_dump()
        return ProviderOut.model_validate(providers.update_provider(self.actor, name, changes))

    @operation("admin", changes=ProviderSettings, returns=ProviderOut)
    def patch(self, name: str, changes: object) -> Any:
        """Change a provider

        A `base_url` on another origin needs the `api_key` again.
        """
        return ProviderOut.model_validate(providers.update_provider(self.actor, name, changes))

    @operation("admin")
    def delete(self, name: str) -> None:
        """Delete a provider"""
        providers.delete_provider(self.actor, name)
