"""Lists the production turns that wait for an operator, and takes the operator's answer."""

from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from api.deferred import DeferredResponse
from dashboard.access import PageRequest, page
from dashboard.paging import id_in, paged
from engine.errors import Invalid
from runs.models import Conversation, Exchange
from runs.production.reading import operator_cards, result_of
from runs.production.requests import PauseAnswer, ResumeTurn
from runs.production.turns import LiveTurn
from workspaces.errors import Conflict


@page(get="read")
def approvals(request: PageRequest) -> HttpResponseBase:
    workspace_id = request.actor.workspace.id
    waiting = paged(request, operator_cards(workspace_id), size=25, oldest_first=True)
    openers = Exchange.objects.by_id(workspace_id, [row.run_id for row in waiting.rows])
    said = dict(openers.values_list("id", "content"))
    context = {
        "page": waiting,
        "cards": [(row, result_of(row), said.get(row.run_id)) for row in waiting.rows],
        "answered": id_in(request, "answered"),
    }
    return render(request, "workspace/approvals.html", context)


@page(post="write", of=Conversation)
def decide(request: PageRequest, id: UUID) -> HttpResponseBase:
    if (choice := request.POST.get("answer")) not in ("approve", "decline"):
        raise Invalid.at("answer", "Must be approve or decline.")
    given = {"pending": request.POST.get("pending", ""), "approve": choice == "approve"}
    turn = LiveTurn(request.actor, ResumeTurn(id, PauseAnswer.parse(given))).claim()
    answered = reverse("approvals", query={"answered": str(turn.run_id)})

    async def produce() -> HttpResponseBase:
        try:
            await turn.start()
        except Conflict as error:
            context = {"status": 409, "title": "The card still waits", "detail": str(error)}
            return HttpResponse(render_to_string("error.html", context), status=409)
        return redirect(answered)

    return DeferredResponse(produce)
