"""Serves the page that estimates and starts an experiment."""

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.experiments.forms import ExperimentForm, require_differences
from dashboard.experiments.kinds import KIND_PAGES
from engine import limits
from engine.errors import Invalid
from experiments.lifecycle import estimate_experiment, start_experiment
from runs.queue.presence import worker_warning

_LABELS = {"count": "Cases to propose", "repeats": "Repeats", "max_runs": "Most runs"}


@page(get="test", post="test")
def new(request: PageRequest, assistant: Assistant) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    kind = _kind(posted or request.GET)
    form = ExperimentForm(assistant, kind, posted, rule=request.GET.get("rule", ""))
    if posted is not None:
        try:
            asked = form.request()
            require_differences(asked)
            return redirect("experiment", start_experiment(request.actor, assistant, asked).id)
        except Invalid as error:
            form.problems += [problem.message for problem in form.place(error.problems)]
    context = {"name": kind, "kind": KIND_PAGES[kind], "form": form}
    return render(request, "experiments/new.html", context)


@page(post="test")
def estimate(request: PageRequest, assistant: Assistant) -> HttpResponse:
    form = ExperimentForm(assistant, _kind(request.POST), request.POST)
    try:
        asked = form.request()
        expected = estimate_experiment(assistant, asked)
    except Invalid as error:
        problems = [
            f"{_LABELS[each.field]}: {each.message}" if each.field in _LABELS else each.message
            for each in error.problems
        ] or ["A field cannot be read. Press Start to see which."]
        return render(request, "experiments/estimate.html", {"problems": problems})
    cap = asked.max_runs or min(2 * expected.runs, limits.RUNS_PER_SUITE_RUN)
    context = {
        "estimate": expected,
        "cap": asked.kind != "matrix" and cap,
        "delay": worker_warning(),
    }
    return render(request, "experiments/estimate.html", context)


def _kind(query: QueryDict) -> str:
    if (kind := query.get("kind", "rules")) not in KIND_PAGES:
        raise Invalid.at("kind", f"Must be one of {', '.join(KIND_PAGES)}.")
    return kind
