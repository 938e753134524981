"""Sets up SQLite's planner and its waiting for locks when Django starts."""

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from workspaces.db.planner import describe_indexes
from workspaces.db.sqlite_waiting import wait_in_short_turns


class WorkspacesConfig(AppConfig):
    name = "workspaces"

    def ready(self) -> None:
        post_migrate.connect(describe_indexes, sender=self)
        connection_created.connect(wait_in_short_turns)
