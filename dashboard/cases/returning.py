"""The way back from a case's form to the Tests tab, with the filters that it was opened from."""

from django.http import QueryDict
from django.urls import reverse

from dashboard.access import Visit


def list_filters(request: Visit) -> str:
    """The tab's query. The form posts it back in a hidden control of this name."""
    if request.method == "POST":
        return request.POST.get("list_filters", "")
    tab = reverse("tests", args=[request.assistant.slug])
    origin, _, query = request.headers.get("Referer", "").partition("?")
    return query if origin.endswith(tab) else ""


def list_address(request: Visit, **added: str) -> str:
    query = QueryDict(list_filters(request), mutable=True)
    query.pop("run", None)  # That log is of the case as it was.
    query.update(added)
    return reverse("tests", args=[request.assistant.slug], query=query)
