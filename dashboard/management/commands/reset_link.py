from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from workspaces.access.credentials import has_second_factor
from workspaces.models import User


class Command(BaseCommand):
    help = "Print a link with which a user chooses a password. It works once, for an hour."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        if not settings.PASSWORDS:
            raise CommandError("GREENROOM_PASSWORDS is false. Use `sso_link EMAIL`.")
        user = User.objects.filter(email=email.strip().lower()).first()
        if user is None:
            raise CommandError(f"No user has the address {email}.")
        key = f"{user_pk_to_url_str(user)}-{default_token_generator.make_token(user)}"
        self.stdout.write(get_adapter().get_reset_password_from_key_url(key))
        if not user.email_verified and has_second_factor(user):
            self.stderr.write("The address is not verified, so the link ends its second factor.")
        if not settings.PUBLIC_URL:
            self.stderr.write("Put the server's address in front of it.")
