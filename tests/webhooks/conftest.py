import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver(server):
    with Receiver() as running:
        yield running
    if team := getattr(running, "team", None):  # Or retries would go to a port that is free again.
        from webhooks.models import Delivery, Webhook

        for table in (Webhook, Delivery):
            table.objects.of(team.workspace).delete()
