"""Reads and changes an assistant's settings for traces, and names the Spec that applies to them."""

from typing import Annotated
from uuid import UUID

from django.db import transaction
from pydantic import Field

from assistants.models import Assistant
from assistants.versions import SpecVersion, target_of
from engine.schema.base import Strict
from runs.production.claims import keep_assistant
from traces.models import Tracing
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.lookups import owned_row, owned_rows


class TraceSettings(Strict):
    evaluation_share: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of new traces on which the Spec's evaluations run. The wallet pays for them."""


def settings_of(assistant: Assistant) -> TraceSettings:
    for tracing in owned_rows(Tracing, assistant.workspace_id, id=assistant.id):
        return TraceSettings(evaluation_share=tracing.evaluation_share)
    return TraceSettings()


@transaction.atomic
def change_settings(actor: Actor, assistant: Assistant, settings: TraceSettings) -> None:
    keep_assistant(assistant.workspace_id, id=assistant.id)
    start_tracing(assistant)
    tracing, share = lock_tracing(assistant.workspace_id, assistant.id), settings.evaluation_share
    if share != tracing.evaluation_share:
        was, tracing.evaluation_share = tracing.evaluation_share, share
        tracing.save(update_fields=["evaluation_share"])
        audit.record(actor, "trace_share.changed", assistant.slug, was=was, share=share)


def start_tracing(assistant: Assistant) -> None:
    """Give the assistant its row. The caller's transaction keeps the assistant."""
    if not owned_rows(Tracing, assistant.workspace_id, id=assistant.id):
        row = Tracing(id=assistant.id, workspace_id=assistant.workspace_id, assistant=assistant)
        Tracing.everywhere.bulk_create([row], ignore_conflicts=True)


def lock_tracing(workspace_id: UUID, assistant_id: UUID) -> Tracing:
    """Keep others from writing the assistant's traces, or deleting it, until the transaction ends.

    Like a production turn, a trace locks the assistant, then its own rows, and then the wallet.
    """
    assistant = keep_assistant(workspace_id, id=assistant_id)
    tracing = owned_row(Tracing, workspace_id, lock="FOR NO KEY UPDATE", id=assistant_id)
    tracing.assistant = assistant
    return tracing


def spec_for_traces(assistant: Assistant) -> SpecVersion:
    """Return the published version, or the draft while nothing is published."""
    return target_of(assistant, "draft" if assistant.published_version is None else "published")
