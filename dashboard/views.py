"""Serves the home page, uploads and the error pages."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string

from api.resources.workspace.uploads import upload_response
from dashboard import responses
from dashboard.access import PageRequest, page


@page(get="read")
def home(request: PageRequest) -> HttpResponseBase:
    return redirect("assistants")


@page(get="read")
def upload(request: PageRequest, digest: str) -> HttpResponseBase:
    return upload_response(request.actor.workspace.id, digest)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 404, "Not found", "There is no page at this address.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 403, "Not allowed", "You may not open this page.")


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    if responses.is_from_a_script(request) and not request.user.is_authenticated:
        return responses.logged_out()
    detail = "Go back, load the page again and send it once more. Greenroom needs cookies."
    return _error(request, 403, "That form has expired", detail)


def server_error(request: HttpRequest) -> HttpResponse:
    """Render the page without the request, because the database may be what failed."""
    detail = "Greenroom hit an error of its own. Try again; the server's log has the cause."
    context = {"status": 500, "title": "Something broke", "detail": detail}
    return HttpResponse(render_to_string("error.html", context), status=500)


def _error(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    context = {"status": status, "title": title, "detail": detail}
    return render(request, "error.html", context, status=status)
