"""Leads from a case's form back to the Tests tab, with the filters that the tab had."""

from django.http import QueryDict
from django.urls import reverse

from dashboard.access import PageRequest


def list_filters(request: PageRequest) -> str:
    """Return the tab's query string, which the form posts back in a hidden control."""
    if request.method == "POST":
        return request.POST.get("list_filters", "")
    tab = reverse("tests", args=[request.assistant.slug])
    origin, _, query = request.headers.get("Referer", "").partition("?")
    return query if origin.endswith(tab) else ""


def list_address(request: PageRequest, **added: str) -> str:
    query = QueryDict(list_filters(request), mutable=True)
    query.pop("run", None)  # The open log belongs to the case before this edit.
    query.update(added)
    return reverse("tests", args=[request.assistant.slug], query=query)
