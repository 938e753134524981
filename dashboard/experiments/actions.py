"""Cancels an experiment, and changes the draft as its result suggests."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard import responses
from dashboard.access import PageRequest, page
from engine.schema.base import Label, Strict
from experiments.applying import adopt_variant, undo_edit
from experiments.lifecycle import cancel_experiment
from experiments.models import Experiment


class _BlamedEdit(Strict):
    case: Label
    edit: int


@page(post="test", of=Experiment)
def cancel(request: PageRequest, id: UUID) -> HttpResponse:
    cancel_experiment(_experiment(request, id))
    return responses.changed(request, reverse("experiment", args=[id]))


@page(post="write", of=Experiment)
def adopt(request: PageRequest, id: UUID) -> HttpResponse:
    name = request.POST.get("variant", "")
    adopt_variant(request.actor, _experiment(request, id), name)
    messages.success(request, f"The draft has the settings of “{name}”.")
    return redirect("experiment", id)


@page(post="write", of=Experiment)
def undo(request: PageRequest, id: UUID) -> HttpResponse:
    chosen = _BlamedEdit.parse({name: request.POST.get(name, "") for name in ("case", "edit")})
    undo_edit(request.actor, _experiment(request, id), chosen.case, chosen.edit)
    messages.success(request, "The edit is undone. The draft keeps its other edits.")
    return responses.back(request, reverse("experiment", args=[id]))


def _experiment(request: PageRequest, experiment_id: UUID) -> Experiment:
    return Experiment.objects.find(request.actor.workspace, "assistant", id=experiment_id)
