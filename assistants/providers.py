"""Manages providers, which are the model servers that a workspace calls with its own keys."""

from decimal import Decimal
from typing import Annotated
from uuid import UUID

from pydantic import Field, field_validator

from assistants.dependents import provider_dependents, refuse_renaming
from assistants.models import Provider
from assistants.readiness import Readiness, secrets_of_provider
from engine.environment import ProtocolName
from engine.errors import Invalid
from engine.outbound.addresses import origin_of
from engine.protocols.base import without_route
from engine.protocols.registry import default_protocol
from engine.schema.base import HttpUrl, Label, Strict
from engine.schema.headers import Headers
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.encryption import seal
from workspaces.secrets import Credential, Name

PerMillion = Annotated[Decimal, Field(ge=0, le=10_000_000, decimal_places=12)]


class ModelPrice(Strict):
    """Gives a model's prices in USD per million tokens."""

    input: PerMillion
    output: PerMillion


class ProviderSettings(Strict):
    name: Name
    base_url: HttpUrl
    """This is the URL before the protocol's route, such as `https://api.openai.com/v1`."""
    protocol: ProtocolName | None = None
    """If this is left out, a stored provider keeps its own. A new one gets `responses` at OpenAI's
    host, `messages` at Anthropic's, and `chat` anywhere else."""
    api_key: Credential | None = None
    """If this is left out, the stored key stays. An empty text removes it."""
    headers: Headers = Field({}, max_length=50)
    """These are sent with every call. A value is text, or `{secret: NAME}`."""
    max_concurrency: int = Field(20, ge=1, le=100_000)
    requests_per_minute: int | None = Field(None, ge=1, le=100_000_000)
    max_retries: int = Field(2, ge=0, le=10)
    timeout_seconds: float = Field(120, gt=0, le=900)
    prices: dict[Label, ModelPrice] = {}

    @field_validator("base_url")
    @classmethod
    def _without_the_route(cls, url: str) -> str:
        if "<" in url.partition("?")[0]:
            raise ValueError("Replace the part in angle brackets with your own.")
        return without_route(url)


def create_provider(actor: Actor, settings: ProviderSettings) -> Provider:
    provider = Provider(workspace=actor.workspace, protocol=default_protocol(settings.base_url))
    _fill(provider, settings)
    with locked(actor.workspace.id):
        return _save(actor, provider, settings, "provider.created")


def update_provider(actor: Actor, name: str, changes: object) -> Provider:
    with locked(actor.workspace.id):
        provider = Provider.objects.find(actor.workspace, name=name)
        settings = apply_changes(provider, changes)
        if settings.name != name:
            refuse_renaming("provider", provider_dependents(actor.workspace.id, name))
        return _save(actor, provider, settings, "provider.changed")


def apply_changes(provider: Provider, changes: object) -> ProviderSettings:
    """Change the provider in memory only, and return its new settings."""
    settings = ProviderSettings.patched(provider, changes)
    moved = origin_of(settings.base_url) != origin_of(provider.base_url)
    if moved and provider.sealed_key and settings.api_key is None:
        raise Invalid.at(
            "api_key",
            "The stored key goes only to the server that it was saved for. "
            "Give the key again with the new base_url.",
            "required",
        )
    provider.stand_in &= not moved
    is_the_hosts_own = provider.protocol == default_protocol(provider.base_url) != "chat"
    if moved and is_the_hosts_own and not (isinstance(changes, dict) and changes.get("protocol")):
        # The old host's own protocol is unlikely to be served at the new one.
        settings.protocol = default_protocol(settings.base_url)
    _fill(provider, settings)
    return settings


def delete_provider(actor: Actor, name: str) -> None:
    with locked(actor.workspace.id):
        Provider.objects.find(actor.workspace, name=name).delete()
        audit.record(actor, "provider.deleted", name)


def provider_urls(workspace_id: UUID) -> dict[str, str]:
    return dict(Provider.objects.of(workspace_id).values_list("name", "base_url"))


def provider_identities(workspace_id: UUID) -> dict[str, str]:
    rows = Provider.objects.of(workspace_id).values_list("name", "base_url", "protocol")
    return {name: identity_of(base_url, protocol) for name, base_url, protocol in rows}


def identity_of(base_url: str, protocol: str) -> str:
    """Name what a result depends on of a provider. It is part of the result's evidence key."""
    return base_url if protocol == "chat" else f"{protocol} {base_url}"


def _fill(provider: Provider, settings: ProviderSettings) -> None:
    sent_before = list(secrets_of_provider(provider))
    for field, value in settings.model_dump(mode="json", exclude={"api_key", "protocol"}).items():
        setattr(provider, field, value)
    provider.protocol = settings.protocol or provider.protocol
    if settings.api_key is not None:
        provider.sealed_key = seal(settings.api_key) if settings.api_key else ""
    new_uses = [use for use in secrets_of_provider(provider) if use not in sent_before]
    if problems := Readiness(provider.workspace_id).secret_problems(new_uses):
        raise Invalid(problems)


def _save(actor: Actor, provider: Provider, settings: ProviderSettings, action: str) -> Provider:
    namesakes = Provider.objects.of(actor.workspace).filter(name=settings.name)
    if namesakes.exclude(id=provider.id).exists():
        raise Invalid.at("name", "Another provider has this name.", "unique")
    provider.paused_until = 0
    provider.save()
    audit.record(
        actor,
        action,
        provider.name,
        base_url=provider.base_url,
        protocol=provider.protocol,
        new_key=bool(settings.api_key),
    )
    return provider
