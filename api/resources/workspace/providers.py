"""The routes that manage model providers and test the connection to them."""

from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from pydantic import Field

from api.deferred import DeferredResponse
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from assistants import providers
from assistants.models import Provider
from assistants.presets import PRESETS
from assistants.providers import ProviderSettings
from engine.environment import ProtocolName
from engine.schema.headers import Headers
from runs.connection_test import (
    ConnectionResult,
    ConnectionTest,
    resources_for_test,
    try_connection,
)


class PriceOut(Shape):
    input: Decimal
    output: Decimal


class ProviderOut(Shape):
    id: UUID
    name: str
    base_url: str
    protocol: ProtocolName
    has_api_key: bool
    headers: Headers
    max_concurrency: int
    requests_per_minute: int | None
    max_retries: int
    timeout_seconds: float
    prices: dict[str, PriceOut] = Field(description="USD per million tokens.")
    stand_in: bool
    """True if the demo's script answers in place of a model."""
    created_at: datetime


class PresetOut(Shape):
    name: str
    label: str
    base_url: str
    needs_base_url: bool
    """True if `base_url` has a part in angle brackets, which differs for each customer."""
    protocol: ProtocolName
    key_variable: str | None
    """The vendor's own examples read the key from this environment variable."""
    needs_key: bool


class PresetList(Shape):
    results: list[PresetOut]


class Presets(Resource):
    @operation("read", "admin", returns=PresetList)
    def get(self) -> Any:
        """List the settings of well-known model services"""
        return PresetList.model_validate({"results": list(PRESETS.values())})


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

        A `base_url` on another origin needs the `api_key` again. The name cannot change while a
        live version uses it.
        """
        return ProviderOut.model_validate(providers.update_provider(self.actor, name, changes))

    @operation("admin")
    def delete(self, name: str) -> None:
        """Delete a provider"""
        providers.delete_provider(self.actor, name)


class ProviderConnection(Resource):
    @operation("admin", body=ConnectionTest, returns=ConnectionResult)
    def post(self, name: str, body: ConnectionTest) -> DeferredResponse:
        """Test the connection to a provider

        The answer is 200 also when the test fails: `ok` is then false, and `message` says why.
        """
        resources = resources_for_test(self.actor.workspace, name)

        async def respond() -> HttpResponse:
            return json_response(await try_connection(resources, name, body))

        return DeferredResponse(respond)
