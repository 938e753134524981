"""Builds the absolute URLs of dashboard pages for responses and reports."""

from django.conf import settings
from django.http import HttpRequest


def public_url(request: HttpRequest, path: str) -> str:
    """Return the URL of a path, or an empty text for a page that nobody could open."""
    if not settings.LINKS_TO_PAGES and not path.startswith("/api/"):
        return ""
    return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + path
