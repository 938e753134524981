"""Finds the drafts and live versions that name a provider or a secret."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, QuerySet

from assistants.models import Assistant, Provider, Version
from assistants.readiness import secrets_of_provider, secrets_used
from assistants.snapshots import load_spec
from engine.errors import Invalid
from engine.play.needs import providers_used
from engine.schema.spec import Spec
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.models import Secret
from workspaces.secrets import update_secret

_NAMED = 5


@dataclass(frozen=True)
class Dependent:
    assistant: Assistant
    part: str
    """This says in words what names the provider or secret, such as "the draft"."""
    is_live: bool = False

    def __str__(self) -> str:
        return f"{self.part} of {self.assistant.name}"


def live_versions(workspace_id: UUID) -> QuerySet[Version]:
    live = Version.objects.of(workspace_id).filter(number=F("assistant__published_version"))
    return live.defer("results", "notices")


def provider_dependents(workspace_id: UUID, name: str) -> list[Dependent]:
    def in_production(spec: Spec) -> bool:
        return name in providers_used(spec, None)

    def in_tests(spec: Spec) -> bool:
        return name in _providers_named(spec)

    return list(_dependents(workspace_id, in_production, in_tests))


def secret_dependents(workspace_id: UUID, name: str) -> list[Dependent]:
    providers = {
        provider.name
        for provider in Provider.objects.of(workspace_id)
        if any(use.name == name for use in secrets_of_provider(provider))
    }

    def sends_it(spec: Spec) -> bool:
        return any(use.name == name for use in secrets_used(spec))

    def in_production(spec: Spec) -> bool:
        return sends_it(spec) or not providers.isdisjoint(providers_used(spec, None))

    def in_tests(spec: Spec) -> bool:
        return sends_it(spec) or not providers.isdisjoint(_providers_named(spec))

    return list(_dependents(workspace_id, in_production, in_tests))


def in_words(dependents: Sequence[Dependent]) -> str:
    shown, more = ", ".join(map(str, dependents[:_NAMED])), len(dependents) - _NAMED
    return f"{shown} and {more:,} more" if more > 0 else shown


def refuse_renaming(noun: str, dependents: Iterable[Dependent]) -> None:
    """Refuse a new name while a live version uses the old one, since a version never changes."""
    if live := [each for each in dependents if each.is_live]:
        raise Invalid.at(
            "name",
            f"Production needs this name, for {in_words(live)}. Add a {noun} with the new name, "
            "publish a draft that uses it, and then delete this one.",
            "in_use",
        )


def change_secret(actor: Actor, name: str, changes: object) -> Secret:
    """Update the secret, unless that takes away a name that a live version needs."""
    with locked(actor.workspace.id):
        secret = update_secret(actor, name, changes)
        if secret.name != name:
            refuse_renaming("secret", secret_dependents(actor.workspace.id, name))
        return secret


def _providers_named(spec: Spec) -> list[str | None]:
    return [choice.provider for choice in (spec, spec.judge, spec.simulator, spec.embeddings)]


def _dependents(
    workspace_id: UUID, live_uses: Callable[[Spec], bool], draft_uses: Callable[[Spec], bool]
) -> Iterator[Dependent]:
    assistants = Assistant.objects.of(workspace_id).order_by("id").in_bulk()
    for version in live_versions(workspace_id).order_by("assistant_id"):
        if version.assistant_id in assistants and live_uses(load_spec(workspace_id, version.hash)):
            part = f"live version {version.number}"
            yield Dependent(assistants[version.assistant_id], part, is_live=True)
    for assistant in assistants.values():
        if draft_uses(load_spec(workspace_id, assistant.draft_hash)):
            yield Dependent(assistant, "the draft")
