"""Shows the proposals of the experiment `suggest`, and lets a person edit and accept them."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, page
from dashboard.cases.editors import FormEditor
from engine.errors import Invalid, Problem
from engine.experiments.prompt_parts import split_prompt
from engine.formats.yaml_text import write_yaml
from engine.hashing import content_hash
from engine.schema.case import LABELS, Case
from engine.schema.spec import Spec
from engine.wording import counted
from experiments.accepting import ChosenProposal, accept_proposals, accepted
from experiments.models import Experiment

# Each proof has a word, a tone and an icon.
_MARKS = {
    "proved": ("Proved", "good", "passed"),
    "fails_now": ("Fails now", "bad", "failed"),
    "unproved": ("Unproved", "quiet", "idle"),
}


def rule_key(text: str) -> str:
    """Name a rule in an address, in a way that outlasts edits to the rest of the prompt."""
    return content_hash(text)[:12]


def rules_by_key(spec: Spec) -> dict[str, str]:
    parts = split_prompt(spec.prompt or "") if spec.target.uses_provider else []
    return {rule_key(part.text): part.text for part in parts if part.is_rule}


def summary(experiment: Experiment) -> str:
    counts = Counter(each["proof"] for each in experiment.result["proposals"])
    found = [
        f"{counts[proof]} {mark[0].lower()}" for proof, mark in _MARKS.items() if counts[proof]
    ]
    return ", ".join(found) or "No proposals"


def context(request: PageRequest, experiment: Experiment) -> dict[str, Any]:
    taken = accepted(experiment)
    proposals = [
        each
        | {
            "mark": _MARKS[each["proof"]],
            "yaml": write_yaml({k: v for k, v in each["case"].items() if k not in LABELS}),
            "is_accepted": place in taken,
        }
        for place, each in enumerate(experiment.result["proposals"])
    ]
    may_accept = experiment.finished_at and "write" in request.actor.scopes
    return {
        "proposals": proposals,
        "refused": experiment.result["refused"],
        "may_accept": may_accept and len(taken) < len(proposals),
    }


@page(post="write", of=Experiment)
def accept(request: PageRequest, id: UUID) -> HttpResponse:
    experiment = Experiment.objects.find(request.actor.workspace, "assistant", id=id)
    chosen = [ChosenProposal.parse({"proposal": each}) for each in request.POST.getlist("proposal")]
    if not chosen:
        messages.error(request, "Tick the proposals that you want to accept.")
        return redirect("experiment", id)
    try:
        accept_proposals(experiment, chosen)
    except Invalid as error:
        messages.error(request, f"Nothing was stored. {error.problems[0].message}")
    else:
        messages.success(request, f"Accepted {counted(len(chosen), 'case')}.")
    return redirect("experiment", id)


@page(get="write", post="write", of=Experiment)
def edit(request: PageRequest, id: UUID) -> HttpResponse:
    experiment = Experiment.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant, proposals = experiment.assistant, experiment.result.get("proposals", [])
    place = ChosenProposal.parse({"proposal": request.GET.get("proposal", 0)}).proposal
    if place >= len(proposals):
        messages.error(request, "The experiment has no such proposal.")
        return redirect("experiment", id)
    editor = FormEditor(request.assistant, proposals[place]["case"], None, request.POST or None)
    shown = {"tab": "Experiments", "experiment": experiment, "proposal": proposals[place]}
    if request.method == "POST" and request.POST.get("then") != "preview":
        try:
            case = Case.parse(editor.read())
            _accept_edited(experiment, ChosenProposal(proposal=place, case=case))
        except Invalid as error:
            editor.show(error)
            shown["is_refused"] = True
        else:
            messages.success(request, f"Accepted “{case.name}”.")
            return redirect("experiment", id)
    return render(request, "experiments/proposal.html", shown | {"editor": editor, "place": place})


def _accept_edited(experiment: Experiment, edited: ChosenProposal) -> None:
    try:
        accept_proposals(experiment, [edited])
    except Invalid as error:
        problems = (Problem(p.field.removeprefix("0."), p.message) for p in error.problems)
        raise Invalid(problems) from None
