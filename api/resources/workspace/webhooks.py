"""The routes that manage webhooks, and list and resend their deliveries."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpResponseBase
from pydantic import Field

from api.deferred import respond_when
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from engine.schema.base import Strict
from webhooks import managing
from webhooks.deliveries import deliveries_of
from webhooks.events import EventType
from webhooks.managing import Format, WebhookSettings
from webhooks.models import Delivery, Webhook

DeliveryStatus = Literal["pending", "delivered", "failed"]


class WebhookOut(Shape):
    id: UUID
    url: str
    """Parts that may be secret are shown as `***`."""
    events: list[EventType]
    format: Format
    enabled: bool
    disabled_reason: str
    """This says why it was switched off, unless an admin did that."""
    created_at: datetime


class NewWebhookOut(WebhookOut):
    secret: str | None
    """The signing secret, which is shown only once. A repeated request gets null."""


class WebhookDeliveryOut(Shape):
    id: UUID
    """Every attempt sends this as its `webhook-id`."""
    webhook: UUID = Field(validation_alias="webhook_id")
    type: str
    status: DeliveryStatus
    attempts: int
    response_status: int | None
    """The status of the answer to the last attempt, if there was an answer."""
    error: str
    attempted_at: datetime | None
    next_attempt_at: datetime | None
    body: dict[str, Any]
    """The event, as `{type, timestamp, data}`."""
    created_at: datetime


class DeliveryQuery(Paging):
    status: DeliveryStatus | None = None


class AttemptWait(Strict):
    wait: float = Field(0, ge=0, le=60)
    """The answer waits up to this many seconds for the next attempt to end."""


def _with_secret(webhook: Webhook, secret: str | None) -> NewWebhookOut:
    return NewWebhookOut(**dict(WebhookOut.model_validate(webhook)), secret=secret)


def _once_attempted(delivery: Delivery, seconds: float) -> HttpResponseBase:
    def respond() -> HttpResponseBase:
        stored = Delivery.objects.find(delivery.workspace_id, id=delivery.id)
        return json_response(WebhookDeliveryOut.model_validate(stored), 202)

    return respond_when(lambda: managing.was_attempted_since(delivery), respond, seconds)


class Webhooks(Resource):
    @operation("admin", query=Paging, returns=page_of(WebhookOut))
    def get(self, query: Paging) -> Any:
        """List webhooks"""
        return page(self, Webhook.objects.of(self.workspace_id), query, WebhookOut)

    @operation(
        "admin",
        body=WebhookSettings,
        returns=NewWebhookOut,
        status=201,
        headers=["Idempotency-Key"],
    )
    def post(self, body: WebhookSettings) -> Any:
        """Add a webhook"""
        with self.once() as id:
            made = managing.create_webhook(
                self.actor, body, server_url=self.link(""), webhook_id=id
            )
        return _with_secret(*made)


class OneWebhook(Resource):
    @operation("admin", returns=WebhookOut)
    def get(self, id: UUID) -> Any:
        """Read a webhook"""
        return WebhookOut.model_validate(Webhook.objects.find(self.workspace_id, id=id))

    @operation("admin", body=WebhookSettings, returns=WebhookOut)
    def put(self, id: UUID, body: WebhookSettings) -> Any:
        """Replace a webhook's settings"""
        return self._update(id, body.model_dump())

    @operation("admin", changes=WebhookSettings, returns=WebhookOut)
    def patch(self, id: UUID, changes: object) -> Any:
        """Change a webhook

        Switching it off fails its pending deliveries.
        """
        return self._update(id, changes)

    @operation("admin")
    def delete(self, id: UUID) -> None:
        """Delete a webhook and its deliveries"""
        managing.delete_webhook(self.actor, id)

    def _update(self, id: UUID, changes: object) -> WebhookOut:
        webhook = managing.update_webhook(self.actor, id, changes, server_url=self.link(""))
        return WebhookOut.model_validate(webhook)


class WebhookSecret(Resource):
    @operation("admin", returns=NewWebhookOut)
    def post(self, id: UUID) -> Any:
        """Replace a webhook's secret

        The old one signs too for 24 hours.
        """
        return _with_secret(*managing.replace_secret(self.actor, id))


class WebhookTest(Resource):
    @operation(
        "admin",
        query=AttemptWait,
        returns=WebhookDeliveryOut,
        status=202,
        headers=["Idempotency-Key"],
    )
    def post(self, id: UUID, query: AttemptWait) -> Any:
        """Send a test event to a webhook"""
        with self.once() as delivery_id:
            delivery = managing.send_test(self.actor, id, delivery_id=delivery_id)
        return _once_attempted(delivery, query.wait)


class Deliveries(Resource):
    @operation("admin", query=DeliveryQuery, returns=page_of(WebhookDeliveryOut))
    def get(self, id: UUID, query: DeliveryQuery) -> Any:
        """List a webhook's deliveries, newest first"""
        rows = deliveries_of(Webhook.objects.find(self.workspace_id, id=id)).order_by("-id")
        rows = rows.filter(status=query.status) if query.status else rows
        return page(self, rows, query, WebhookDeliveryOut)


class ResendDelivery(Resource):
    @operation("admin", query=AttemptWait, returns=WebhookDeliveryOut, status=202)
    def post(self, id: UUID, query: AttemptWait) -> Any:
        """Send a delivery again

        It keeps its `webhook-id`, and its retries start afresh.
        """
        return _once_attempted(managing.resend(self.actor, id), query.wait)
