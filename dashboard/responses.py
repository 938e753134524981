"""Builds the responses that carry a refusal, a message or a redirect to a page or to htmx."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from api.errors import error_response, response_for
from engine.errors import Invalid
from workspaces.errors import Conflict, Denied, NotFound

_KINDS: dict[type[Exception], tuple[int, str]] = {
    Invalid: (400, "That cannot be done"),
    Denied: (403, "Not allowed"),
    NotFound: (404, "Not found"),
    Conflict: (409, "That cannot be done now"),
}


def back(request: HttpRequest, otherwise: str = "/") -> HttpResponseRedirect:
    """Redirect to the page that sent the request."""
    return HttpResponseRedirect(_referrer(request) or otherwise)


def changed(request: HttpRequest, otherwise: str) -> HttpResponse:
    """Answer an action: tell an htmx page to refresh itself, and redirect a plain form."""
    if "HX-Request" in request.headers:
        return trigger_client_event(HttpResponse(status=204), "changed")
    return HttpResponseRedirect(otherwise)


def refused(request: HttpRequest, error: Exception) -> HttpResponse:
    status, title = next(kind for known, kind in _KINDS.items() if isinstance(error, known))
    if "HX-Request" in request.headers:
        messages.error(request, str(error))
        return HttpResponse(status=status, headers={"HX-Reswap": "none"})
    # The page stays, with what was typed. After a conflict it is out of date, and is drawn again.
    if is_from_a_script(request) and not isinstance(error, Conflict):
        return response_for(error)
    if request.method == "POST" and isinstance(error, Invalid | Conflict) and _referrer(request):
        messages.error(request, str(error))
        return back(request)
    context = {"status": status, "title": title, "detail": str(error)}
    return render(request, "error.html", context, status=status)


def is_from_a_script(request: HttpRequest) -> bool:
    """Say whether `sending.js` sent the request, from a page that is still open."""
    return "X-Submission" in request.headers


def logged_out() -> HttpResponse:
    return error_response(401, "logged_out", "You are logged out. Log in and send it again.")


def for_script(response: HttpResponseBase) -> HttpResponseBase:
    """A redirect is left for the browser to follow, so that its messages reach the next page."""
    is_redirect = isinstance(response, HttpResponseRedirect)
    return HttpResponseClientRedirect(response["Location"]) if is_redirect else response


def for_htmx(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Make a redirect load a whole page, and send waiting messages as toasts."""
    response = for_script(response)
    if "HX-Redirect" in response or "HX-Refresh" in response:
        return response
    if request.method == "POST" or response.status_code >= 400:
        waiting = messages.get_messages(request)
        if toasts := [{"level": m.level_tag, "text": str(m)[:1000]} for m in waiting]:
            trigger_client_event(response, "toasts", {"toasts": toasts})
    return response


def _referrer(request: HttpRequest) -> str | None:
    url = request.headers.get("Referer", "")
    return url if url_has_allowed_host_and_scheme(url, request.get_host()) else None
