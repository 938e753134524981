from django.apps import AppConfig
from django.db.models.signals import post_migrate

from workspaces.planner import describe_indexes


class WorkspacesConfig(AppConfig):
    name = "workspaces"

    def ready(self) -> None:
        post_migrate.connect(describe_indexes, sender=self)
