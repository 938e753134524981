"""Writes the OpenAPI document to `docs/openapi.json`."""

from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from api.openapi import document


class Command(BaseCommand):
    help = "Write the OpenAPI document to docs/openapi.json, in a checkout."

    def handle(self, **_: Any) -> None:
        (settings.BASE_DIR / "docs/openapi.json").write_bytes(document())
