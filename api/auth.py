"""Authenticates API keys.

A key belongs to one workspace, and whatever its scopes do not allow is refused.
"""

from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from workspaces.access.keys import actor_for
from workspaces.actors import Actor


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        scheme, _, bearer = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        token = bearer if scheme.lower() == "bearer" else request.META.get("HTTP_X_API_KEY", "")
        if not token.strip():
            raise NotAuthenticated("Send an API key as `Authorization: Bearer KEY`.")
        actor = actor_for(token.strip())
        if actor is None:
            raise AuthenticationFailed("This API key is unknown, expired or revoked.")
        return None, actor

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasScope(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        handler = getattr(view, str(request.method).lower(), None)
        # A method that the route lacks is answered with 405.
        if handler is not None and request.method != "OPTIONS":
            view.actor.require(*getattr(handler, "scopes", ()))
        return True
