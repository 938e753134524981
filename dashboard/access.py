"""Checks who may open each page. The server does not start if a page does not declare that."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, Literal, cast
from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, URLResolver
from django.utils.cache import add_never_cache_headers
from django_htmx.middleware import HtmxDetails

from assistants.models import Assistant
from dashboard import responses
from dashboard.addresses import home_of, link_within, named_workspace, without_workspace
from engine.errors import Invalid
from workspaces.actors import Actor, Scope
from workspaces.errors import Conflict, Denied, NotFound
from workspaces.models import Member, Owned, User

Need = Scope | Literal["login", "nothing"]
View = Callable[..., HttpResponseBase]

_LAST_WORKSPACE = "workspace"


class PageRequest(HttpRequest):
    """This is a request that `page` has admitted. It has an `actor` if the page needs a scope."""

    actor: Actor
    assistant: Assistant
    memberships: list[Member]
    htmx: HtmxDetails


def page(
    *, get: Need | None = None, post: Need | None = None, of: type[Owned] | None = None
) -> Callable[[View], View]:
    """State what each method needs: a scope in the workspace, only a `login`, or `nothing`.

    A `slug` in the URL reaches the view as `assistant`. With `of`, the URL's `id` names a row of
    that model, and the workspace is that row's, so a link to it needs no workspace.
    """
    needs = {name: need for name, need in (("GET", get), ("HEAD", get), ("POST", post)) if need}

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if (need := needs.get(request.method or "")) is None:
                return HttpResponseNotAllowed(needs)
            request = cast(PageRequest, request)
            try:
                response = _refusal(request, need, of, arguments) or view(request, **arguments)
            except (Invalid, Conflict, Denied, NotFound) as error:
                response = responses.refused(request, error)
            if "Cache-Control" not in response:
                add_never_cache_headers(response)
            if request.htmx:
                return responses.for_htmx(request, response)
            return (
                responses.for_script(response) if responses.is_from_a_script(request) else response
            )

        guarded.needs = needs  # type: ignore[attr-defined]
        return guarded

    return decorate


def open_workspace(request: HttpRequest, workspace_id: UUID) -> None:
    """Point this response's links at the workspace, and remember it for addresses without one."""
    link_within(workspace_id)
    if request.session.get(_LAST_WORKSPACE) != str(workspace_id):
        request.session[_LAST_WORKSPACE] = str(workspace_id)


def require_declared(patterns: Iterable[URLPattern | URLResolver]) -> None:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            require_declared(pattern.url_patterns)
        elif not hasattr(pattern.callback, "needs"):
            raise ImproperlyConfigured(f"{pattern.lookup_str} needs the decorator @page.")


def _refusal(
    request: PageRequest, need: Need, of: type[Owned] | None, arguments: dict[str, Any]
) -> HttpResponseBase | None:
    if need == "nothing":
        return None
    if not isinstance(request.user, User):
        if responses.is_from_a_script(request):
            return responses.logged_out()
        came_from = request.htmx.current_url_abs_path if request.htmx else None
        return redirect_to_login(came_from or request.get_full_path())
    mine = Member.everywhere.filter(user=request.user).select_related("workspace", "user")
    request.memberships = list(mine.order_by("id"))
    member = _membership(request, of, arguments.get("id"))
    if member:
        request.actor = Actor.member(member)
        link_within(member.workspace_id)
    if need == "login":
        return None
    if not member:
        return render(request, "no_workspace.html", status=403)
    if named_workspace(request) != member.workspace_id:
        if request.method != "POST":
            path = without_workspace(request.get_full_path()).removeprefix("/")
            return HttpResponseRedirect(home_of(member.workspace_id) + path)
        if len(request.memberships) > 1 and not (of and "id" in arguments):
            raise Conflict("This form does not name its workspace. Load the page again.")
    elif (
        request.method == "GET" and request.headers.get("Sec-Fetch-Dest", "document") == "document"
    ):
        open_workspace(request, member.workspace_id)
    request.actor.require(need)
    if "slug" in arguments:
        request.assistant = Assistant.objects.find(member.workspace_id, slug=arguments.pop("slug"))
        arguments["assistant"] = request.assistant
    return None


def _membership(request: PageRequest, of: type[Owned] | None, row_id: UUID | None) -> Member | None:
    mine = {member.workspace_id: member for member in request.memberships}
    named = named_workspace(request)
    if named and named not in mine:
        raise NotFound("This workspace was deleted, or you are not one of its members.")
    if of and row_id:
        owner = of.everywhere.filter(id=row_id).values_list("workspace_id", flat=True).first()
        if owner not in mine or (request.method == "POST" and named not in (None, owner)):
            raise NotFound(f"There is no such {of._meta.verbose_name}.")
        return mine[owner]
    if named:
        return mine[named]
    last = request.session.get(_LAST_WORKSPACE)
    return mine.get(UUID(last) if last else UUID(int=0)) or next(iter(mine.values()), None)
