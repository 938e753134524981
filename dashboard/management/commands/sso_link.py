from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from workspaces.access.claims import claim_link
from workspaces.access.credentials import has_second_factor
from workspaces.models import User


class Command(BaseCommand):
    help = "Print a link with which a user connects single sign-on. It works once, for an hour."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        if not settings.OIDC_ISSUER:
            raise CommandError("There is no single sign-on. Set GREENROOM_OIDC_ISSUER.")
        user = User.objects.filter(email=email.strip().lower()).first()
        if user is None:
            raise CommandError(f"No user has the address {email}.")
        self.stdout.write(claim_link(user.email))
        if not user.email_verified and has_second_factor(user):
            self.stderr.write("The address is not verified, so the link ends its second factor.")
        if not settings.PUBLIC_URL:
            self.stderr.write("Put the server's address in front of it.")
