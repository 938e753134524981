"""Manages a workspace's webhooks, as `Client.webhooks`. Every call needs the scope `admin`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import quote

from greenroom.api import Api
from greenroom.results import _Record, read

_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Webhook(_Record):
    id: str
    url: str
    """Parts that may be secret are shown as `***`."""
    events: list[str]
    format: Literal["standard", "slack"]
    enabled: bool
    disabled_reason: str
    secret: str | None = field(repr=False)
    """Only `add` and `replace_secret` give this."""


@dataclass(frozen=True)
class Delivery(_Record):
    id: str
    type: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    response_status: int | None
    error: str
    next_attempt_at: str | None
    body: dict[str, Any]
    created_at: str


class Webhooks:
    def __init__(self, api: Api) -> None:
        self._api = api

    def add(self, url: str, events: Sequence[str] | None = None, **settings: Any) -> Webhook:
        """Add a webhook for `events`, or for all. `settings` are `format` and `enabled`."""
        body = {"url": url, **({} if events is None else {"events": events}), **settings}
        made = read(Webhook, self._api.post("webhooks", body))
        # If the first answer was lost on its way, nobody has seen the secret.
        return made if made.secret else self.replace_secret(made)

    def list(self) -> Iterator[Webhook]:
        return (read(Webhook, row) for row in self._api.each("webhooks"))

    def change(self, webhook: Webhook | str, **changes: Any) -> Webhook:
        return read(Webhook, self._api.call("PATCH", _path("webhooks", webhook), json=changes))

    def remove(self, webhook: Webhook | str) -> None:
        self._api.call("DELETE", _path("webhooks", webhook))

    def replace_secret(self, webhook: Webhook | str) -> Webhook:
        """Make a new signing secret. The old one signs too for 24 hours."""
        return read(Webhook, self._api.post(f"{_path('webhooks', webhook)}/secret"))

    def test(self, webhook: Webhook | str, *, wait: float = _WAIT_SECONDS) -> Delivery:
        """Send a test event, and wait up to `wait` seconds for the first attempt to end."""
        return read(Delivery, self._api.post(f"{_path('webhooks', webhook)}/test", wait=wait))

    def deliveries(
        self, webhook: Webhook | str, *, status: str | None = None
    ) -> Iterator[Delivery]:
        """List the deliveries, newest first."""
        path = f"{_path('webhooks', webhook)}/deliveries"
        return (read(Delivery, row) for row in self._api.each(path, status=status, page_size=100))

    def resend(self, delivery: Delivery | str, *, wait: float = _WAIT_SECONDS) -> Delivery:
        return read(Delivery, self._api.post(f"{_path('deliveries', delivery)}/resend", wait=wait))


def _path(kind: str, thing: Webhook | Delivery | str) -> str:
    return f"{kind}/{quote(thing if isinstance(thing, str) else thing.id, safe='')}"
