from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.processes import eventually
from tests.verdicts.stage import Stage
from tests.webhooks.conftest import receiver as receiver

YEARLY = "0 3 29 2 *"  # It never comes by itself while a test runs.


class Nights(Stage):
    """Adds a schedule, whose time a test can bring about."""

    def schedule(self, **suite_run):
        body = {"cron": YEARLY, "suite_run": suite_run}
        self.id = self.team.ok("POST", "assistants/bot/schedules", body)["id"]
        self.path = f"schedules/{self.id}"

    def make_due(self, **settings):
        from schedules.models import Schedule

        long_ago = timezone.now() - timedelta(days=3)
        Schedule.everywhere.filter(id=self.id).update(next_at=long_ago, **settings)

    def firings(self):
        return self.team.all(f"{self.path}/firings")

    def night(self):
        """Let its time come, and return the suite run once that has ended."""
        before = len(self.firings())
        self.make_due()
        eventually(lambda: len(self.firings()) > before)
        return self.team.ended("suite-runs", {"id": self.firings()[0]["suite_run"]})


@pytest.fixture
def nights(team, mock, monkeypatch):
    from schedules.models import Schedule
    from workers.maintenance import SCHEDULES

    monkeypatch.setattr(SCHEDULES._jobs[0], "every_seconds", 0.05)
    yield Nights(team, mock)
    Schedule.objects.of(team.workspace).delete()
