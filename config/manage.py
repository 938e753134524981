"""Runs management commands, as `manage.py` or as the installed `greenroom-server`."""

import gc
import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from config import private_server


def main() -> None:
    gc.set_threshold(50_000)  # Imports make no garbage, and the default spends a tenth on looking.
    if sys.argv[1:] == ["private"]:  # It chooses its own settings, so it comes before they load.
        private_server.main()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    try:
        settings.INSTALLED_APPS  # noqa: B018 - Loads the settings.
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    execute_from_command_line()
