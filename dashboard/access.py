"""Removes the danger of a page that forgets to check: each states who may ask, or none starts."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any, Literal, cast
from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import render
from django.urls import URLPattern, URLResolver
from django.utils.cache import add_never_cache_headers
from django_htmx.middleware import HtmxDetails

from assistants.models import Assistant
from dashboard import answers
from engine.errors import Invalid
from workspaces.actors import Actor, Scope
from workspaces.errors import Conflict, Denied, NotFound
from workspaces.models import Member, Owned, User

Need = Scope | Literal["login", "nothing"]
View = Callable[..., HttpResponseBase]

_OPEN_WORKSPACE = "workspace"


class Visit(HttpRequest):
    """A request that has passed `page`. It has an `actor` wherever a scope was needed."""

    actor: Actor
    assistant: Assistant
    memberships: list[Member]
    htmx: HtmxDetails


def page(
    *, get: Need | None = None, post: Need | None = None, of: type[Owned] | None = None
) -> Callable[[View], View]:
    """State what each method needs: a scope in the workspace, only a `login`, or `nothing`.

    A `slug` in the URL reaches the view as `assistant`. With `of`, the URL's `id` names a row of
    that model, and the workspace is that row's, so a link works whichever one was open.
    """
    needs = {name: need for name, need in (("GET", get), ("HEAD", get), ("POST", post)) if need}

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if (need := needs.get(request.method or "")) is None:
                return HttpResponseNotAllowed(needs)
            visit = cast(Visit, request)
            try:
                response = _refusal(visit, need, of, arguments) or view(visit, **arguments)
            except (Invalid, Conflict, Denied, NotFound) as error:
                response = answers.refused(visit, error)
            if "Cache-Control" not in response:
                add_never_cache_headers(response)
            return answers.for_htmx(visit, response) if visit.htmx else response

        guarded.needs = needs  # type: ignore[attr-defined]
        return guarded

    return decorate


def open_workspace(request: HttpRequest, workspace_id: UUID) -> None:
    """Pages that name no workspace show this one from now on, if the user is a member."""
    if request.session.get(_OPEN_WORKSPACE) != str(workspace_id):
        request.session[_OPEN_WORKSPACE] = str(workspace_id)


def require_declared(patterns: Iterable[URLPattern | URLResolver]) -> None:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            require_declared(pattern.url_patterns)
        elif not hasattr(pattern.callback, "needs"):
            raise ImproperlyConfigured(f"{pattern.lookup_str} needs the decorator @page.")


def _refusal(
    visit: Visit, need: Need, of: type[Owned] | None, arguments: dict[str, Any]
) -> HttpResponseBase | None:
    if need == "nothing":
        return None
    if not isinstance(visit.user, User):
        came_from = visit.htmx.current_url_abs_path if visit.htmx else None
        return redirect_to_login(came_from or visit.get_full_path())
    mine = Member.everywhere.filter(user=visit.user).select_related("workspace", "user")
    visit.memberships = list(mine.order_by("id"))
    member = _membership(visit, of, arguments.get("id"))
    if member:
        visit.actor = Actor.member(member)
        if visit.method == "GET" and not visit.htmx and _is_a_whole_page(visit):
            open_workspace(visit, member.workspace_id)
    if need == "login":
        return None
    if not member:
        return render(visit, "no_workspace.html", status=403)
    visit.actor.require(need)
    if "slug" in arguments:
        visit.assistant = Assistant.objects.find(member.workspace_id, slug=arguments.pop("slug"))
        arguments["assistant"] = visit.assistant
    return None


def _is_a_whole_page(visit: Visit) -> bool:
    is_a_refresh = "X-Workspace" in visit.headers
    return not is_a_refresh and visit.headers.get("Sec-Fetch-Dest", "document") == "document"


def _membership(visit: Visit, of: type[Owned] | None, row_id: UUID | None) -> Member | None:
    mine = {member.workspace_id: member for member in visit.memberships}
    if of and row_id:
        owner = of.everywhere.filter(id=row_id).values_list("workspace_id", flat=True).first()
        if owner not in mine:
            raise NotFound(f"There is no such {of._meta.verbose_name}.")
        return mine[owner]
    # A page says which workspace it was drawn for, so a switch in another tab cannot misdirect it.
    if stated := visit.headers.get("X-Workspace") or visit.GET.get("workspace"):
        with suppress(ValueError, KeyError):
            return mine[UUID(stated)]
        raise NotFound("There is no such workspace.")
    last = visit.session.get(_OPEN_WORKSPACE)
    return mine.get(UUID(last) if last else UUID(int=0)) or next(iter(mine.values()), None)
