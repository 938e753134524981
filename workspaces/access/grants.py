"""Limits keys and invitations to the rights that their maker still has."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet
from django.utils import timezone

from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.models import ApiKey, Invitation, Workspace


@contextmanager
def granting(actor: Actor, scopes: frozenset[str]) -> Iterator[Actor]:
    """Hand out `scopes` under the lock, so that a removal cannot miss what is being made."""
    with locked(actor.workspace.id):
        current = actor.refreshed()
        current.require("admin")
        current.require_all(scopes)
        yield current


def working_keys(workspace: Workspace) -> QuerySet[ApiKey]:
    keys = ApiKey.objects.of(workspace).filter(revoked_at=None)
    return keys.exclude(expires_at__lte=timezone.now())


def limit_grants(actor: Actor, email: str, allowed: frozenset[str]) -> None:
    """Cut what a member has handed out down to `allowed`. The caller holds the lock."""
    for key in working_keys(actor.workspace).filter(made_by=email):
        kept = [scope for scope in key.scopes if scope in allowed]
        if not kept:
            key.revoked_at = timezone.now()
            audit.record(actor, "key.revoked", key.name, made_by=email)
        elif kept != key.scopes:
            audit.record(actor, "key.changed", key.name, was=key.scopes, scopes=kept)
            key.scopes = kept
        key.save(update_fields=["revoked_at", "scopes"])
    if "admin" not in allowed:
        invitations = Invitation.objects.of(actor.workspace).filter(made_by=email)
        audit.record_each(
            actor, "invitation.withdrawn", invitations.values_list("email", flat=True)
        )
        invitations.delete()
