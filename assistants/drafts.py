"""Creates and changes assistants and their drafts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal
from uuid import UUID

from django.utils import timezone
from pydantic import StringConstraints

from assistants.draft_history import record_edit
from assistants.models import Assistant
from assistants.parameters import require_numbers
from assistants.snapshots import load_spec, store_spec, with_documents_read
from engine.errors import Invalid
from engine.money import to_nanos, to_usd
from engine.schema.base import Label, Strict
from engine.schema.spec import Spec
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.errors import Outdated
from workspaces.ids import new_id
from workspaces.wallet import Usd

Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
GatePolicy = Literal["all_pass", "no_regressions"]


class AssistantSettings(Strict):
    slug: Slug
    name: Label | None = None
    """The name defaults to the slug."""
    draft: Spec
    gate_policy: GatePolicy = "all_pass"
    run_budget: Usd | None = None
    """This is what one run may spend, in USD. Under a wallet it is 1 unless set."""


def draft_of(assistant: Assistant) -> Spec:
    return load_spec(assistant.workspace_id, assistant.draft_hash)


@contextmanager
def editing(assistant: Assistant) -> Iterator[None]:
    """Hold the workspace's lock, with `assistant` read afresh under it."""
    with locked(assistant.workspace_id):
        fresh = Assistant.objects.find(assistant.workspace_id, id=assistant.id)
        vars(assistant).update(vars(fresh))
        yield


def create_assistant(
    actor: Actor, settings: AssistantSettings, *, assistant_id: UUID | None = None
) -> Assistant:
    assistant = Assistant(id=assistant_id or new_id(), workspace=actor.workspace)
    draft = _read_draft(actor.workspace.id, settings)
    with locked(actor.workspace.id):
        _apply(actor, assistant, settings, draft)
        audit.record(actor, "assistant.created", assistant.slug)
    return assistant


def update_assistant(
    actor: Actor, assistant: Assistant, changes: object, *, based_on: str | None = None
) -> Assistant:
    if isinstance(changes, dict) and "draft" in changes:  # Reading a PDF is too slow for the lock.
        draft = _read_draft(actor.workspace.id, _patched(assistant, changes))
        changes = changes | {"draft": draft}
    with editing(assistant):
        _check_unchanged(assistant, based_on)
        settings = _patched(assistant, changes)
        before = assistant.name, assistant.run_budget
        _apply(actor, assistant, settings, settings.draft)
        if (assistant.name, assistant.run_budget) != before:
            audit.record(actor, "assistant.changed", assistant.slug)
    return assistant


def save_draft(
    actor: Actor, assistant: Assistant, spec: Spec, *, based_on: str | None = None
) -> Assistant:
    """Save the draft, unless it has changed since the editor read it with the hash `based_on`."""
    spec = with_documents_read(actor.workspace.id, spec)
    with editing(assistant):
        _check_unchanged(assistant, based_on)
        require_numbers(draft_of(assistant), spec)
        _set_draft(actor, assistant, spec)
        assistant.save()
    return assistant


def _patched(assistant: Assistant, changes: object) -> AssistantSettings:
    current = {
        "slug": assistant.slug,
        "name": assistant.name,
        "draft": draft_of(assistant),
        "gate_policy": assistant.gate_policy,
        "run_budget": assistant.run_budget and to_usd(assistant.run_budget),
    }
    return AssistantSettings.patched(current, changes)


def _read_draft(workspace_id: UUID, settings: AssistantSettings) -> Spec:
    try:
        return with_documents_read(workspace_id, settings.draft)
    except Invalid as error:
        raise error.under("draft") from None


def _check_unchanged(assistant: Assistant, based_on: str | None) -> None:
    if based_on is not None and based_on != assistant.draft_hash:
        raise Outdated(f"The draft was changed by {assistant.draft_author} since you read it.")


def _set_draft(actor: Actor, assistant: Assistant, spec: Spec) -> None:
    if spec.hash != assistant.draft_hash:
        if assistant.draft_hash:
            record_edit(assistant, actor.name, spec.hash)
        assistant.draft_hash = store_spec(actor.workspace.id, spec)
        assistant.draft_author, assistant.draft_edited_at = actor.name, timezone.now()


def _apply(actor: Actor, assistant: Assistant, settings: AssistantSettings, draft: Spec) -> None:
    namesakes = Assistant.objects.of(actor.workspace).filter(slug=settings.slug)
    if namesakes.exclude(id=assistant.id).exists():
        raise Invalid.at("slug", "Another assistant has this slug.", "unique")
    require_numbers(draft_of(assistant) if assistant.draft_hash else None, draft, under="draft")
    if settings.gate_policy != assistant.gate_policy:
        actor.require("admin")
        audit.record(actor, "gate_policy.changed", settings.slug, policy=settings.gate_policy)
    assistant.slug, assistant.name = settings.slug, settings.name or settings.slug
    assistant.gate_policy = settings.gate_policy
    assistant.run_budget = to_nanos(settings.run_budget) if settings.run_budget else None
    _set_draft(actor, assistant, draft)
    assistant.save()
