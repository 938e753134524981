from importlib import import_module
from typing import Any

from django.apps import AppConfig, apps
from django.core.management import call_command
from django.db.models.signals import post_migrate


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        import_module("dashboard.accounts.signals")
        import_module("dashboard.accounts.verification")
        post_migrate.connect(_make_cache_table, sender=apps.get_app_config("sessions"))


def _make_cache_table(**_: Any) -> None:
    """Create the table that counts failed logins, so that every web process sees them."""
    call_command("createcachetable", verbosity=0)
