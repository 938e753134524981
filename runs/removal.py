"""Deleting an assistant, with everything that belongs to it."""

from assistants.drafts import editing
from assistants.models import Assistant
from runs.models import Run
from workspaces import audit, wallet
from workspaces.actors import Actor
from workspaces.scoping import purge


def delete_assistant(actor: Actor, assistant: Assistant) -> None:
    """Workers drop the runs that they hold, and the money that those set aside is freed."""
    with editing(assistant):
        held = Run.objects.of(actor.workspace).filter(assistant=assistant, reserved__gt=0)
        released = sum(held.values_list("reserved", flat=True))
        wallet.settle(actor.workspace.id, released=released, charges={})
        purge(actor.workspace.id, assistant=assistant)
        audit.record(actor, "assistant.deleted", assistant.slug)
        assistant.delete()
