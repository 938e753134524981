"""Deletes an assistant, with everything that belongs to it."""

from uuid import UUID

from assistants.drafts import editing
from assistants.models import Assistant
from runs.models import Lane, Run, SuiteRun
from runs.queue.cancelling import claimed_ids
from workspaces import audit, wallet
from workspaces.actors import Actor
from workspaces.db.locks import purge, purge_large_tables


def delete_assistant(actor: Actor, assistant: Assistant) -> None:
    """Delete the assistant. Workers drop its runs, and the money that those reserved is freed."""
    with editing(assistant):
        _stop_runs(assistant)
    purge_large_tables(actor.workspace.id, assistant=assistant)
    with editing(assistant):
        # A turn takes no lock on the workspace. It holds a share of this row while it is claimed.
        list(Assistant.objects.by_id(actor.workspace.id, [assistant.id]).select_for_update())
        _stop_runs(assistant)
        _recount_reserved(actor.workspace.id)
        purge(actor.workspace.id, assistant=assistant)
        audit.record(actor, "assistant.deleted", assistant.slug)
        assistant.delete()


def _stop_runs(assistant: Assistant) -> None:
    workspace_id = assistant.workspace_id
    Lane.objects.of(workspace_id).filter(assistant=assistant).delete()
    suites = SuiteRun.objects.of(workspace_id).filter(assistant=assistant, finished_at=None)
    suites.update(phase="cancelling")
    held = Run.objects.by_id(workspace_id, claimed_ids(workspace_id)).filter(assistant=assistant)
    released = sum(held.select_for_update().values_list("reserved", flat=True))
    wallet.settle(workspace_id, released=released, charges={})
    held.delete()


def _recount_reserved(workspace_id: UUID) -> None:
    """Free the money of any turn that began during the deletion and was deleted with the rest."""
    if stored_wallet := wallet.wallet_of(workspace_id):
        held = Run.objects.by_id(workspace_id, claimed_ids(workspace_id))
        lost = stored_wallet.reserved - sum(held.values_list("reserved", flat=True))
        wallet.settle(workspace_id, released=lost, charges={})
