"""Starts and shows blame where a regression shows: in a suite run, and on the Publish tab."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from assistants.snapshots import load_spec
from dashboard.access import PageRequest, page
from dashboard.assistants.gate_rows import BLAMABLE
from dashboard.experiments import blame
from engine.errors import Invalid
from experiments.lifecycle import estimate_experiment, experiments_of, start_experiment
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from releases.gate import gate_of
from runs.models import SuiteRun
from runs.queue.delays import delay_warning
from runs.reading import results_of


@page(get="read", post="test", of=SuiteRun)
def in_a_suite_run(request: PageRequest, id: UUID) -> HttpResponse:
    """Blame the Spec and cases as they were played, which may have come from a file."""
    suite = SuiteRun.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = suite.assistant
    examined = (suite.verdict or {}).get("cases", [])
    names = {case["name"] for case in examined if case["verdict"] == "regressed"}
    failed = results_of(suite).filter(status="failed").values_list("case_name", "snapshot__body")
    asked: dict[str, Any] = {
        "against": suite.against_version,
        "tests": [{**body, "name": name} for name, body in failed if name in names],
    }
    if suite.spec_hash != suite.assistant.draft_hash:
        asked["spec"] = load_spec(suite.workspace_id, suite.spec_hash).dump()
    return _section(request, suite.spec_hash, names, asked)


@page(get="read", post="test")
def at_the_gate(request: PageRequest, assistant: Assistant) -> HttpResponse:
    cases = [each.draft_case for each in gate_of(assistant).decisions if each.status in BLAMABLE]
    asked = {
        "against": assistant.published_version,
        "test_cases": [case.test_case_id for case in cases],
    }
    return _section(request, assistant.draft_hash, {case.name for case in cases}, asked)


def _section(
    request: PageRequest, spec_hash: str, names: Collection[str], asked: dict[str, Any]
) -> HttpResponse:
    """Show the newest blame of this change, and offer another if it leaves a case unanswered."""
    assistant, asked = request.assistant, asked | {"kind": "blame"}
    found = _newest(assistant, spec_hash, asked["against"])
    if request.method == "POST" and names and (not found or found.finished_at):
        found = start_experiment(request.actor, assistant, ExperimentRequest.parse(asked))
    context: dict[str, Any] = {"experiment": found, "against": asked["against"]}
    if found:
        context |= blame.context(request, found)
    if found and not found.finished_at:
        context["delay"] = delay_warning(assistant.workspace_id, assistant_id=assistant.id)
    elif names and "test" in request.actor.scopes and not (found and _answers(found, names)):
        try:
            context["estimate"] = estimate_experiment(assistant, ExperimentRequest.parse(asked))
        except Invalid as error:
            context["obstacles"] = [problem.message for problem in error.problems]
    return render(request, "experiments/regression.html", context)


def _newest(assistant: Assistant, spec_hash: str, against: int | None) -> Experiment | None:
    alike = experiments_of(assistant).filter(kind="blame", spec_hash=spec_hash).order_by("-id")
    return next((each for each in alike if each.result["against_version"] == against), None)


def _answers(experiment: Experiment, names: Collection[str]) -> bool:
    played = {case["name"] for case in experiment.setup["cases"]}
    return blame.is_complete(experiment) and played.issuperset(names)
