"""Puts the workspace in each page's address, so that two tabs cannot mix up their workspaces.

A page's address begins with `/w/WORKSPACE_ID`. That beginning is Django's script prefix, so routes
do not mention it, and `reverse`, `redirect` and `{% url %}` add it to every link.
"""

import re
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import clear_script_prefix, set_script_prefix

_PREFIX = re.compile(r"/w/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=/|$)")


def home_of(workspace_id: UUID) -> str:
    return f"/w/{workspace_id}/"


def named_workspace(request: HttpRequest) -> UUID | None:
    found = _PREFIX.match(request.path)
    return UUID(found[1]) if found else None


def without_workspace(path: str) -> str:
    found = _PREFIX.match(path)
    return path[found.end() :] if found else path


def link_within(workspace_id: UUID) -> None:
    """Make the links of this request's response lead to that workspace."""
    set_script_prefix(home_of(workspace_id))


class WorkspacePrefixMiddleware:
    """Takes the workspace off the path before it is resolved. `page` checks the membership."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if workspace_id := named_workspace(request):
            request.path_info = without_workspace(request.path_info) or "/"
            link_within(workspace_id)
        try:
            return self.get_response(request)
        finally:
            clear_script_prefix()

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> None:
        """The API takes its workspace from the key, and is not served under a prefix."""
        if named_workspace(request) and not hasattr(view, "needs"):
            raise Http404
