"""Gives the engine one workspace's providers, secrets and uploads, and no one else's."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast
from uuid import UUID

from assistants.demo import stand_in
from assistants.models import Provider
from assistants.providers import identity_of
from assistants.readiness import secrets_of_provider
from assistants.uploads import read_upload
from engine import clock
from engine.environment import Endpoint, Price, ProtocolName
from engine.errors import RunError, did_you_mean
from engine.outbound.addresses import origin_of
from engine.outbound.calls import SET_BY_THE_CLIENT
from engine.pacing import time_limit
from engine.pacing.pacer import Pacer
from engine.schema.answers import AttachedPart
from runs import counters
from runs.queue import pacing
from runs.queue.rate_limits import book_call
from workspaces.db.lookups import all_owned_rows
from workspaces.db.threads import in_thread
from workspaces.encryption import unseal
from workspaces.errors import NotFound
from workspaces.models import Secret, Workspace

if TYPE_CHECKING:
    from engine.outbound import Outbound
    from runs.agents.broker import ClientChannel


@dataclass(frozen=True)
class WorkspaceResources:
    """Holds a workspace's providers and secrets, read once so that playing needs no database."""

    workspace: Workspace
    providers: Mapping[str, Provider]
    secrets: Mapping[str, Secret]

    @classmethod
    def of(cls, workspace: Workspace) -> "WorkspaceResources":
        tables = all_owned_rows(workspace.id, Provider, Secret)
        providers, secrets = ({row.name: row for row in rows} for rows in tables)
        return cls(workspace, providers, secrets)

    @cached_property
    def unsealed(self) -> dict[str, str]:
        sealed = [provider.sealed_key for provider in self.providers.values()]
        sealed += [secret.sealed_value for secret in self.secrets.values()]
        opened = {}
        for text in filter(None, sealed):
            with suppress(RunError):  # It stops only the runs that use it.
                opened[text] = unseal(text)
        return opened

    def opened(self, sealed: str, whose: str) -> str:
        try:
            return self.unsealed[sealed] if sealed in self.unsealed else unseal(sealed)
        except RunError as error:
            raise RunError(f"{whose}: {error}") from None

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        return {name: self._endpoint(provider) for name, provider in self.providers.items()}

    def _headers(self, provider: Provider) -> dict[str, str]:
        """Return the key and the provider's own headers, which may replace it.

        A secret that may not be sent is left out here, and refused when the provider is used.
        """
        key = self.unsealed.get(provider.sealed_key)
        headers = {"authorization": f"Bearer {key}"} if key else {}
        for name, value in provider.headers.items():
            if isinstance(value, dict):
                secret = self.secrets.get(value["secret"])
                if secret is None or secret.origin != origin_of(provider.base_url):
                    continue
                value = self.unsealed.get(secret.sealed_value, "")
            if name.lower() not in (*SET_BY_THE_CLIENT, "content-type"):
                headers[name.lower()] = value
        return headers

    def _endpoint(self, provider: Provider) -> Endpoint:
        return Endpoint(
            name=provider.name,
            base_url=provider.base_url,
            headers=self._headers(provider),
            max_retries=provider.max_retries,
            timeout_seconds=provider.timeout_seconds,
            prices={
                model: Price(Decimal(price["input"]), Decimal(price["output"]))
                for model, price in provider.prices.items()
            },
            script=stand_in.reply if provider.stand_in else None,
            protocol=cast(ProtocolName, provider.protocol),
        )


@dataclass(frozen=True)
class WorkspaceEnvironment:
    resources: WorkspaceResources
    outbound: "Outbound"
    assistant_id: UUID | None = None
    # These identities are in the test's evidence key, so the run must not call any other.
    expected_providers: Mapping[str, str | None] | None = None
    # Only a test run can reach an attached process.
    client: "ClientChannel | None" = None
    # This decides whether a call waits for a provider's rate limit, and which calls go first.
    purpose: Literal["test", "production", "connection test"] = "test"

    @property
    def confidential(self) -> Sequence[str]:
        return list(self.resources.unsealed.values())

    def endpoint(self, provider: str) -> Endpoint:
        endpoint = self.resources.endpoints.get(provider)
        if endpoint is None:
            hint = did_you_mean(provider, self.resources.providers)
            hint = hint or " Add it with `greenroom provider add`, or in the dashboard."
            raise RunError(f'This workspace has no provider named "{provider}".{hint}')
        identity = identity_of(endpoint.base_url, endpoint.protocol)
        if (self.expected_providers or {}).get(provider, identity) != identity:
            raise RunError(f'The provider "{provider}" changed after this run was queued.')
        if sealed := self.resources.providers[provider].sealed_key:
            self.resources.opened(sealed, f'The provider "{provider}"')
        for use in secrets_of_provider(self.resources.providers[provider]):
            self.secret(use.name, use.url)
        return endpoint

    def secret(self, name: str, url: str) -> str:
        secret = self.resources.secrets.get(name)
        if secret is None:
            hint = did_you_mean(name, self.resources.secrets)
            raise RunError(f'This workspace has no secret named "{name}".{hint}')
        if secret.origin != origin_of(url):
            raise RunError(
                f'The secret "{name}" was saved for {secret.origin}, '
                f"so it is not sent to {origin_of(url)}."
            )
        return self.resources.opened(secret.sealed_value, f'The secret "{name}"')

    async def upload(self, file_uri: str) -> tuple[bytes, str]:
        try:
            with clock.paused():
                return await in_thread(read_upload, self.resources.workspace.id, file_uri)
        except (NotFound, FileNotFoundError):
            raise RunError(f"This workspace has no {file_uri}. Upload the file again.") from None

    async def before_call(self, endpoint: Endpoint) -> None:
        workspace, provider = self.resources.workspace, self._provider(endpoint)
        if provider and provider.requests_per_minute:
            await self._wait_in_line(provider.name, provider.requests_per_minute)
        if workspace.requests_per_minute:
            await self._wait_in_line("", workspace.requests_per_minute)

    async def after_failure(self, endpoint: Endpoint, status: int | None) -> None:
        counters.count("provider_errors", str(status or "none"))

    def is_rate_limited(self, endpoint: Endpoint) -> bool:
        provider = self._provider(endpoint)
        return provider is not None and pacing.is_rate_limited(provider)

    def pacer(self, endpoint: Endpoint, model: str) -> Pacer | None:
        provider = self._provider(endpoint)
        if provider is None or self.purpose == "connection test":
            return None
        return Pacer(pacing.shared_pace(provider, model), production=self.purpose == "production")

    async def ask_attached(
        self, needs: Sequence[AttachedPart], revision: str | None, request: dict[str, Any]
    ) -> dict[str, Any]:
        if self.client is None:
            raise RunError("Attached code serves only tests.")
        return await self.client.ask(needs, revision, request)

    def _provider(self, endpoint: Endpoint) -> Provider | None:
        """Return the endpoint's provider, or None for an outside agent's, whatever it is called."""
        known = self.resources.endpoints.get(endpoint.name) is endpoint
        return self.resources.providers[endpoint.name] if known else None

    async def _wait_in_line(self, provider: str, per_minute: int) -> None:
        with time_limit.waiting():
            await asyncio.sleep(
                await in_thread(book_call, self.resources.workspace.id, provider, per_minute)
            )
