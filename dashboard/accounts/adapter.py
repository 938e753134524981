"""Overrides the defaults of allauth where Greenroom needs other behaviour."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMessage, get_connection
from django.db import transaction
from django.http import HttpRequest

from workspaces.access.joining import start_own_workspace

logger = logging.getLogger(__name__)

_mailer = ThreadPoolExecutor(2, thread_name_prefix="mail")


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return bool(settings.SIGNUP)

    @transaction.atomic
    def save_user(self, request: HttpRequest, user: Any, form: Any, commit: bool = True) -> Any:
        super().save_user(request, user, form)
        start_own_workspace(user)
        return user

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """Send in the background, so that no refusal or delay shows who has an account."""
        message = self.render_mail(template_prefix, email, context)
        message.connection = get_connection()
        _mailer.submit(_send, message)

    def get_client_ip(self, request: HttpRequest) -> str:
        try:
            return str(super().get_client_ip(request))
        except ImproperlyConfigured:  # The request came through fewer proxies than stated.
            return str(request.META["REMOTE_ADDR"])

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """Count by email alone, since allauth would keep one count for each `Host` header."""
        return str(credentials.get("email", "")).lower()

    def get_reset_password_from_key_url(self, key: str) -> str:
        return f"{settings.PUBLIC_URL}/account/reset/{key}"


def _send(message: EmailMessage) -> None:
    try:
        message.send()
    except OSError as error:  # Every error of smtplib is one.
        logger.error("The mail server did not take a message: %s.", type(error).__name__)
