"""Creates, changes, tests and deletes webhooks. The audit log gets no more than a URL's origin."""

from typing import Annotated, Literal
from urllib.parse import urlsplit
from uuid import UUID

from django.utils import timezone
from pydantic import BeforeValidator, Field

from engine.errors import Invalid
from engine.outbound import origin_of
from engine.schema.base import HttpUrl, Strict
from webhooks import limits
from webhooks.deliveries import deliveries_of, give_up, pending_of
from webhooks.events import MEANINGS, TEST_EVENT, EventType
from webhooks.masking import MASK, is_at_slack, masked
from webhooks.models import Delivery, Webhook
from webhooks.old_secrets import retire_secret
from webhooks.recording import Event, delivery_row
from webhooks.signing import new_secret
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import chunks
from workspaces.db.locks import ROWS_PER_STEP, Steps, locked
from workspaces.encryption import seal
from workspaces.errors import Conflict
from workspaces.ids import new_id

Format = Literal["standard", "slack"]


def _pasted(url: object) -> object:
    if not isinstance(url, str):
        return url
    try:
        _ = (parts := urlsplit(url.strip())).port
    except ValueError:  # Its own message quotes the URL.
        raise ValueError("Must have a valid host and port.") from None
    if "@" in parts.netloc:  # The usual advice is a header, and a webhook has none to set.
        raise ValueError("Must not hold a user name or password. Put a token in its query.")
    return url.strip()


class WebhookSettings(Strict):
    url: Annotated[HttpUrl, BeforeValidator(_pasted)]
    """It is shown with its secret parts masked. Sending that form back keeps the stored URL."""
    events: list[EventType] = Field(default=list(MEANINGS), min_length=1, max_length=100)
    format: Format | None = None
    """Left out on a new webhook, it is `slack` at Slack's own host, and otherwise `standard`."""
    enabled: bool = True


def create_webhook(
    actor: Actor, settings: WebhookSettings, *, server_url: str, webhook_id: UUID | None = None
) -> tuple[Webhook, str | None]:
    """Return the webhook and its secret. For the id of one that exists, the secret is None."""
    with locked(actor.workspace.id) as workspace:
        stored = Webhook.objects.of(workspace)
        if webhook_id and (earlier := stored.filter(id=webhook_id).first()):
            return earlier, None
        if stored.count() >= limits.WEBHOOKS:
            raise Conflict(f"A workspace has at most {limits.WEBHOOKS} webhooks.", "too_many")
        secret = new_secret()
        webhook = Webhook(id=webhook_id or new_id(), workspace=workspace, server_url=server_url)
        webhook.sealed_secret = seal(secret)
        return _save(actor, webhook, settings, "webhook.created"), secret


def update_webhook(actor: Actor, id: UUID, changes: object, *, server_url: str) -> Webhook:
    with locked(actor.workspace.id):
        webhook = _locked_webhook(actor, id)
        webhook.server_url, was_enabled = server_url, webhook.enabled
        _save(actor, webhook, WebhookSettings.patched(webhook, changes), "webhook.changed")
        if was_enabled and not webhook.enabled:
            give_up(pending_of(webhook), "The webhook was switched off before this was delivered.")
        return webhook


def replace_secret(actor: Actor, id: UUID) -> tuple[Webhook, str]:
    with locked(actor.workspace.id):
        webhook, secret = _locked_webhook(actor, id), new_secret()
        retire_secret(webhook)
        webhook.sealed_secret = seal(secret)
        webhook.save()
        _audit(actor, "webhook.secret_replaced", webhook)
        return webhook, secret


def delete_webhook(actor: Actor, id: UUID) -> None:
    steps = Steps(actor.workspace.id)
    with steps.locked():
        webhook = _locked_webhook(actor, id)
        deliveries = deliveries_of(webhook).values_list("id", flat=True)
        _audit(actor, "webhook.deleted", webhook)
        webhook.delete()
    for some in chunks(list(deliveries), ROWS_PER_STEP):
        with steps.locked():
            Delivery.objects.by_id(actor.workspace.id, some).delete()


def send_test(actor: Actor, id: UUID, *, delivery_id: UUID | None = None) -> Delivery:
    """Queue a test, which takes the same way as an event, even if the webhook is switched off."""
    with locked(actor.workspace.id) as workspace:
        webhook = Webhook.objects.find(workspace, id=id)
        if delivery_id and (earlier := deliveries_of(webhook).filter(id=delivery_id).first()):
            return earlier
        if pending_of(webhook).filter(type=TEST_EVENT).count() >= limits.PENDING_TESTS:
            raise Conflict(
                f"{limits.PENDING_TESTS} tests are pending. Their deliveries say why.", "too_many"
            )
        event = Event({"author": actor.name}, f"workspace/webhooks/{webhook.id}")
        test = Delivery(workspace=workspace, **delivery_row(workspace, webhook, TEST_EVENT, event))
        test.id, test.next_attempt_at = delivery_id or test.id, timezone.now()
        test.save(force_insert=True)
        return test


def resend(actor: Actor, id: UUID) -> Delivery:
    """Start a delivery's attempts afresh, under the same `webhook-id`. A pending one goes now."""
    with locked(actor.workspace.id) as workspace:
        delivery = Delivery.objects.find(workspace, "webhook", id=id)
        idle = Delivery.objects.by_id(workspace.id, [id]).filter(claim_token=None)
        afresh = {"status": "pending", "tries": 0, "error": "", "response_status": None}
        if idle.update(**afresh, next_attempt_at=timezone.now()):
            _audit(actor, "webhook.resent", delivery.webhook, delivery=delivery.id)
        return Delivery.objects.find(workspace, id=id)


def was_attempted_since(delivery: Delivery) -> bool:
    """Say whether an attempt has ended since the delivery was read, or none is to come."""
    stored = Delivery.objects.by_id(delivery.workspace_id, [delivery.id])
    return not stored.filter(status="pending", attempted_at=delivery.attempted_at).exists()


def _locked_webhook(actor: Actor, id: UUID) -> Webhook:
    """Lock the row too, since a sender changes it without the workspace's lock."""
    list(Webhook.objects.by_id(actor.workspace.id, [id]).select_for_update().values_list("id"))
    return Webhook.objects.find(actor.workspace, id=id)


def _save(actor: Actor, webhook: Webhook, settings: WebhookSettings, action: str) -> Webhook:
    url, is_new_url = settings.url, settings.url != webhook.url
    if is_new_url and MASK in url:
        raise Invalid.at("url", f"The {MASK} hides a part of the URL. Give the whole URL.")
    usual = "slack" if is_at_slack(url) else webhook.format or "standard"
    webhook.format = settings.format or usual
    # A URL that is kept is masked from its masked form, so no change of format can reveal it.
    webhook.url = masked(url, is_secret=webhook.format == "slack")
    webhook.events = [kind for kind in MEANINGS if kind in settings.events]
    webhook.enabled = settings.enabled
    if webhook.enabled:
        webhook.disabled_reason = ""
    if MASK not in url:  # Even an unchanged one, which may be stored under a key that was lost.
        webhook.sealed_url = seal(url)
    if is_new_url:
        webhook.paused_until = None
    webhook.save()
    if is_new_url:  # The pauses were earned by another receiver.
        pending_of(webhook).filter(claim_token=None).update(next_attempt_at=timezone.now())
    shown = {name: getattr(webhook, name) for name in ("events", "format", "enabled")}
    _audit(actor, action, webhook, **shown, new_url=is_new_url)
    return webhook


def _audit(actor: Actor, action: str, webhook: Webhook, **detail: object) -> None:
    audit.record(actor, action, origin_of(webhook.url), webhook=webhook.id, **detail)
