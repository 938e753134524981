"""Speaks OpenID Connect through allauth, and keeps nothing of it but who the person is.

It is imported at the first single sign-on, so that no process pays for it at its start.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import validate_email
from django.http import HttpRequest
from requests import RequestException

from api.links import public_url
from engine.outbound import OutboundError
from workspaces.access.identities import Identity
from workspaces.access.tokens import digest
from workspaces.errors import Denied

logger = logging.getLogger(__name__)

CALLBACK = "/account/sso/callback"


class ProviderFailed(Exception):
    """The provider is down, or its answer cannot be trusted. The log says which."""


class _Refused(Exception):
    pass


class _Protocol(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def __init__(self, provider: "_Provider") -> None:
        super().__init__(provider.request, provider.sub_id)
        self._provider = provider

    def get_provider(self) -> "_Provider":
        return self._provider

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return public_url(request, CALLBACK)

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        defaults = {"token_endpoint_auth_methods_supported": ["client_secret_basic"]}
        config: dict[str, Any] = defaults | super().openid_config
        if config["issuer"].rstrip("/") != settings.OIDC_ISSUER.rstrip("/"):
            raise _Refused(f"It calls itself {config['issuer']!r:.200}: see GREENROOM_OIDC_ISSUER.")
        return config


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    def __init__(self, request: HttpRequest) -> None:
        app = SocialApp(
            provider=self.id,
            client_id=settings.OIDC_CLIENT_ID,
            secret=settings.OIDC_CLIENT_SECRET,
            settings={"server_url": settings.OIDC_ISSUER.rstrip("/"), "oauth_pkce_enabled": True},
        )
        super().__init__(request, app)
        self.protocol = _Protocol(self)

    def get_oauth2_adapter(self, request: HttpRequest) -> _Protocol:
        return self.protocol

    def extract_uid(self, data: dict[str, Any]) -> str:
        """A subject may be longer than allauth's column."""
        return digest(super().extract_uid(data))


def start(request: HttpRequest, purpose: dict[str, Any], *, afresh: bool = False) -> str:
    """Return the provider's address for this login. `finish` gives `purpose` back."""
    nonce = secrets.token_urlsafe(16)
    asked = {"nonce": nonce} | ({"prompt": "login"} if afresh else {})
    with _explained():
        redirect = _Provider(request).redirect(
            request, "login", data=purpose, auth_params=asked, nonce=nonce
        )
    return str(redirect["Location"])


def finish(request: HttpRequest) -> tuple[Identity, dict[str, Any]]:
    provider = _Provider(request)
    try:
        state = provider.unstash_redirect_state(request, request.GET.get("state", ""))
    except PermissionDenied:
        raise Denied("This login has expired, or began in another browser. Start again.") from None
    if (error := request.GET.get("error")) == "access_denied":
        raise Denied("The login was cancelled, or your provider does not let you use Greenroom.")
    with _explained():
        if error or "code" not in request.GET:
            raise _Refused(f"It sent the user back with the error {error!r:.100}.")
        return _identify(provider, state), state["data"]


def _identify(provider: _Provider, state: dict[str, Any]) -> Identity:
    request, app, protocol = provider.request, provider.app, provider.protocol
    client = protocol.get_client(request, app)
    try:
        tokens = protocol.get_access_token_data(request, app, client, state["pkce_code_verifier"])
    except OAuth2Error:  # Its text quotes the provider's answer, which may repeat the secret.
        raise _Refused("It gave no token: see GREENROOM_OIDC_CLIENT_ID and _SECRET.") from None
    if not tokens.get("id_token"):
        raise _Refused("It gave no ID token.")
    app.settings["fetch_userinfo"] = "userinfo_endpoint" in protocol.openid_config
    try:
        login = protocol.complete_login(request, app, protocol.parse_token(tokens), response=tokens)
    except OAuth2Error:
        raise _Refused("Its ID token has expired, or names another issuer or client.") from None
    signed = login.account.extra_data["id_token"]
    told = login.account.extra_data.get("userinfo") or signed
    if signed.get("nonce") != state["nonce"]:
        raise _Refused("Its ID token belongs to another login.")
    if not signed["sub"] or told["sub"] != signed["sub"]:
        raise _Refused("Its ID token and its user info do not name one person.")
    # An address and the word that it is verified count only if they come together.
    claims = signed if signed.get("email") and "email_verified" in signed else told
    verified = claims.get("email_verified")
    email = _address(claims.get("email") or signed.get("email"))
    is_proved = bool(claims.get("email")) and (verified is True or verified == "true")
    return Identity(login.account.uid, email, is_proved)


def _address(claimed: object) -> str:
    """Take only ASCII, since lower case turns other letters into it, as the Kelvin sign into k."""
    if not isinstance(claimed, str) or not claimed.isascii() or len(claimed) > 254:
        return ""
    try:
        validate_email(claimed)
    except ValidationError:
        return ""
    return claimed.lower()


@contextmanager
def _explained() -> Iterator[None]:
    """Log the cause in words of our own, so that no token or secret reaches the log."""
    try:
        yield
    except (_Refused, OutboundError) as error:
        cause = str(error)
    except RequestException as error:
        status = getattr(error.response, "status_code", None)
        cause = f"It answered with the status {status}." if status else "Its answer is not JSON."
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"Its answer is not OpenID Connect's ({type(error).__name__})."
    else:
        return
    logger.error("Single sign-on failed at the provider. %s", cause)
    raise ProviderFailed from None
