"""Carries allauth's requests to the provider through the one outbound client.

So they use the operator's proxy and certificates, and have limits of size and time. The issuer may
be on a private network, and allowing it here opens it to no workspace.
"""

import asyncio
import io
from typing import Any
from urllib.parse import urlsplit

import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from requests.adapters import BaseAdapter

from engine import limits
from engine.outbound import Response, origin_of
from workspaces.outbound import new_outbound

_TIMEOUT_SECONDS = 5
_PASSED_ON = ("Authorization", "Content-Type")


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_requests_session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Transport())
        return session


class _Transport(BaseAdapter):
    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        answer, response = asyncio.run(_send(request)), requests.Response()
        response.status_code, response.raw = answer.status, io.BytesIO(answer.body)
        # Without `Location` no redirect is followed, so the secret goes to one place only.
        response.headers["Content-Type"] = answer.headers.get("Content-Type", "")
        return response

    def close(self) -> None:
        pass


async def _send(request: requests.PreparedRequest) -> Response:
    headers = {name: str(value) for name, value in request.headers.items() if name in _PASSED_ON}
    outbound = new_outbound(also=urlsplit(origin_of(settings.OIDC_ISSUER)).netloc)
    try:
        return await outbound.request(
            str(request.method),
            str(request.url),
            headers={"Accept": "application/json", **headers},
            body=str(request.body).encode() if request.body else None,
            timeout=_TIMEOUT_SECONDS,
            max_bytes=limits.MB,
        )
    finally:
        await outbound.close()
