"""Defines the command `rotate_keys`, which encrypts all secrets with the newest key."""

from typing import Any

from django.core.management import BaseCommand, CommandError

from operations.sealed import count_unreadable, reseal


class Command(BaseCommand):
    help = "Encrypt every stored key and secret anew, with the first of GREENROOM_ENCRYPTION_KEYS."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        if unreadable := count_unreadable():
            raise CommandError(
                f"{unreadable} stored values cannot be decrypted, so nothing was changed. "
                "List the old key after the new one in GREENROOM_ENCRYPTION_KEYS."
            )
        self.stdout.write(f"Encrypted {reseal()} values anew. The other keys can now be removed.")
