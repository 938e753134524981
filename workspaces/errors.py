"""Defines the refusals that services raise.

The API and the dashboard show them in their own ways.
"""

from django.core.exceptions import PermissionDenied
from django.http import Http404


class NotFound(Http404):
    """The row is missing or is another workspace's, and a caller cannot tell which."""


class Denied(PermissionDenied):
    """The actor's role or key does not allow this."""


class Conflict(Exception):
    """The request is well formed, but the present state forbids it."""

    def __init__(self, message: str, code: str = "conflict") -> None:
        super().__init__(message)
        self.code = code


class Outdated(Conflict):
    """An edit was based on a copy that someone else has changed since."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "outdated")
