"""Loads the Celery app when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class WorkersConfig(AppConfig):
    name = "workers"

    def ready(self) -> None:
        # Makes ours the default Celery app, through which `runs` sends tasks by name.
        import_module("workers.celery")
