from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from workspaces.access.credentials import remove_second_factor
from workspaces.models import User


class Command(BaseCommand):
    help = "Remove the second factor and the recovery codes of a user who is locked out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        user = User.objects.filter(email=email.strip().lower()).first()
        if user is None:
            raise CommandError(f"No user has the address {email}.")
        if not remove_second_factor(user, by_operator=True):
            raise CommandError(f"{user.email} has no second factor.")
        self.stdout.write(f"{user.email} can now log in without a code, and add a new factor.")
