"""A webhook's receiver on loopback, which verifies what it gets with `standardwebhooks`."""

import orjson
from standardwebhooks import Webhook

from tests.support.mock import Mock
from tests.support.processes import eventually


class Receiver(Mock):
    def add_to(self, team, *events, path="/hook", **settings):
        """Make a webhook of `team` that points here, for `events` or for all."""
        body = {"url": self.origin + path, **({"events": events} if events else {}), **settings}
        self.team, self.webhook = team, team.ok("POST", "webhooks", body)
        self.path = f"webhooks/{self.webhook['id']}"
        return self

    def deliveries(self, **query):
        """Oldest first. An event is recorded with its cause, so there is no need to wait."""
        return self.team.all(f"{self.path}/deliveries", **query)[::-1]

    def recorded(self):
        return [each["body"] for each in self.deliveries()]

    def test(self, wait=20):
        return self.team.ok("POST", f"{self.path}/test", params={"wait": wait})

    def received(self, count=1):
        """Wait for this many requests, and return their verified bodies."""
        eventually(lambda: len(self.requests) >= count)
        return [verified(request, self.webhook["secret"]) for request in self.requests]


def verified(request, secret):
    """The mock has parsed the body, and Greenroom writes JSON as orjson does."""
    return Webhook(secret).verify(orjson.dumps(request.body), dict(request.headers))
