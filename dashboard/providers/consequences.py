"""Shows what a change to a provider or a secret would stop, and asks before making it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.http import HttpRequest

from assistants.dependents import Dependent, provider_dependents, secret_dependents
from assistants.models import Assistant, Provider
from assistants.providers import update_provider
from assistants.readiness import secrets_of_checks
from dashboard.access import PageRequest
from engine.hashing import content_hash
from engine.outbound.addresses import origin_of
from engine.wording import counted
from testcases.finding import case_of
from testcases.models import TestCase
from workspaces.db.locks import locked


class Unconfirmed(Exception):
    """Raising this under the lock undoes the change. `providers/unconfirmed.html` shows it."""

    def __init__(self, consequence: str, dependents: Sequence[Dependent]) -> None:
        self.consequence, self.dependents = consequence, dependents
        self.mark = content_hash([consequence, *map(str, dependents)])


def ask_first(request: HttpRequest, consequence: str, dependents: Sequence[Dependent]) -> None:
    """Raise `Unconfirmed` unless the request confirms exactly these consequences."""
    question = Unconfirmed(consequence, dependents)
    if dependents and request.POST.get("confirmed") != question.mark:
        raise question


def change_provider(
    request: PageRequest,
    before: Provider,
    changes: dict[str, Any],
    *,
    asks_of_a_new_key: bool = False,
) -> Provider:
    """Update the provider, once the user has seen what the change may stop."""
    with locked(before.workspace_id):
        after = update_provider(request.actor, before.name, changes)
        dependents = provider_dependents(before.workspace_id, before.name)
        live = [each for each in dependents if each.is_live]
        if after.name != before.name:
            ask_first(request, "These cannot run until they are given the new name.", dependents)
        elif origin_of(after.base_url) != origin_of(before.base_url):
            refused = "Production calls to these are refused until you test and publish again."
            ask_first(request, f"This is another server. {refused}", live)
        elif after.base_url != before.base_url:
            ask_first(request, "Production calls to these go to the new URL at once.", live)
        elif after.protocol != before.protocol:
            ask_first(request, "Production calls to these use the new protocol at once.", live)
        elif before.has_api_key and not after.has_api_key:
            ask_first(request, "Production calls to these are sent without a key at once.", live)
        elif asks_of_a_new_key and after.sealed_key != before.sealed_key:
            ask_first(request, "Production calls to these use the new key at once.", live)
        return after


def secret_users(workspace_id: UUID, name: str) -> list[Dependent]:
    """List the live versions, the drafts and the active cases that send the secret."""
    cases = TestCase.objects.of(workspace_id).filter(
        archived=False, snapshot__body__contains='"secret"'
    )
    counts = Counter(
        stored.assistant_id
        for stored in cases.select_related("snapshot").iterator()
        if any(use.name == name for use in secrets_of_checks(case_of(stored).evaluations))
    )
    return secret_dependents(workspace_id, name) + [
        Dependent(assistant, counted(counts[assistant.id], "case"))
        for assistant in Assistant.objects.by_id(workspace_id, counts).order_by("id")
    ]
