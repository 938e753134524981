"""Tells whose share of the threads a request uses, before any view has run.

The answer only orders work. The view still decides who the caller is and what they may do.
"""

import re
from collections.abc import Hashable
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error
from django.http import parse_cookie

from workspaces.access.tokens import digest
from workspaces.db.fair_pool import tenant
from workspaces.db.lookups import rows
from workspaces.db.threads import in_thread
from workspaces.models import ApiKey, Member

_PRODUCTION = re.compile(
    r"/api/v1/(chat/completions|conversations/[^/]+/answer"
    r"|assistants/[^/]+/(run|conversation|stream))"
)
OTLP = re.compile(r"/api/v1/assistants/[^/]+/otlp(/|$)")
_PROBES = ("/readyz", "/metrics")
_CREDENTIALS_KEPT = 10_000

_known: dict[str, Hashable] = {}


async def tenant_of(scope: Any) -> Hashable:
    """Name the request's tenant. A workspace's production calls and traces each count apart."""
    if scope["path"] in _PROBES:
        return "probes"
    headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
    if scope["path"].startswith("/api/"):
        scheme, _, bearer = headers.get(b"authorization", "").partition(" ")
        token = bearer if scheme.lower() == "bearer" else headers.get(b"x-api-key", "")
        token, find = token.strip(), _workspace_of_key
    else:
        cookies = parse_cookie(headers.get(b"cookie", ""))
        token, find = cookies.get(settings.SESSION_COOKIE_NAME, ""), _workspace_of_session
    if not token:
        return "anonymous"
    if (owner := _known.get(digest(token))) is None:
        tenant.set("lookups")
        try:
            owner = await in_thread(find, token)
        except (Error, ValueError):
            owner = None  # The view meets the same fault, and explains it.
        if owner is None:
            return "anonymous"
        if len(_known) >= _CREDENTIALS_KEPT:
            _known.clear()
        _known[digest(token)] = owner
    if OTLP.match(scope["path"]):
        return owner, "traces"
    return (owner, "production") if _PRODUCTION.match(scope["path"]) else owner


def _workspace_of_key(token: str) -> Hashable:
    return next((key.workspace_id for key in rows(ApiKey, digest=digest(token))), None)


def _workspace_of_session(token: str) -> Hashable:
    """A person in several workspaces uses the share of the one that they joined first."""
    if (user_id := SessionStore(token).get(SESSION_KEY)) is None:
        return None
    memberships = Member.everywhere.filter(user_id=user_id).order_by("id")
    return memberships.values_list("workspace_id", flat=True).first()
