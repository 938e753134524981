"""Creates, revokes and looks up API keys."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from pydantic import AwareDatetime, Field

from engine.errors import Invalid
from engine.schema.base import Label, Strict
from workspaces import audit
from workspaces.access.grants import granting
from workspaces.access.tokens import digest, new_token
from workspaces.actors import Actor, Scope
from workspaces.db.lookups import rows
from workspaces.errors import Conflict, Denied
from workspaces.models import ApiKey, Workspace

_USE_IS_NOTED_EVERY = timedelta(minutes=10)


class NewKey(Strict):
    name: Label
    scopes: list[Scope] = Field(min_length=1)
    expires_at: AwareDatetime | None = None


def create_key(actor: Actor, new: NewKey) -> tuple[ApiKey, str]:
    """Return the row and the key itself, which cannot be read again."""
    if new.expires_at and not timezone.now() < new.expires_at < timezone.now() + timedelta(36500):
        raise Invalid.at("expires_at", "Must be in the future, and within 100 years.")
    own_end = actor.key.expires_at if actor.key else None
    if own_end and (new.expires_at is None or new.expires_at > own_end):
        raise Denied("A key cannot make one that outlives it. Set an earlier expires_at.")
    token = new_token("gr_")
    with granting(actor, frozenset(new.scopes)) as maker:
        key = ApiKey.objects.create(
            workspace=actor.workspace,
            name=new.name,
            prefix=token[:11],
            digest=digest(token),
            scopes=list(dict.fromkeys(new.scopes)),
            expires_at=new.expires_at,
            made_by=maker.person,
        )
        audit.record(actor, "key.created", key.name, scopes=key.scopes)
    return key, token


def take_over_key(actor: Actor, key_id: UUID) -> ApiKey:
    """Make the actor answer for a key, so that it goes on working when its maker leaves."""
    with granting(actor, frozenset()) as taker:
        key = ApiKey.objects.find(actor.workspace, id=key_id)
        taker.require_all(frozenset(key.scopes))
        if key.revoked_at:
            raise Conflict("This key is revoked. Make a new one.")
        if key.made_by != taker.person:
            audit.record(actor, "key.taken_over", key.name, was=key.made_by)
            key.made_by = taker.person
            key.save(update_fields=["made_by"])
    return key


@transaction.atomic
def revoke_key(actor: Actor, key_id: UUID) -> None:
    key = ApiKey.objects.find(actor.workspace, id=key_id)
    if key.revoked_at is None:
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        audit.record(actor, "key.revoked", key.name)


def actor_for(token: str) -> Actor | None:
    """Return the actor for this key, or None if it is unknown, expired or revoked."""
    now = timezone.now()
    try:
        [key] = rows(ApiKey, digest=digest(token))
        [key.workspace] = rows(Workspace, id=key.workspace_id)
    except ValueError:
        return None
    if key.revoked_at or (key.expires_at and key.expires_at <= now):
        return None
    if key.last_used_at is None or now - key.last_used_at > _USE_IS_NOTED_EVERY:
        ApiKey.objects.of(key.workspace).filter(id=key.id).update(last_used_at=now)
    return Actor(key.workspace, f"key {key.name}", frozenset(key.scopes), key=key)
