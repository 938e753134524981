"""Shows one run's log, as a page or as the panel beside a table."""

from typing import Any
from uuid import UUID

from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from dashboard import responses
from dashboard.access import PageRequest, page
from dashboard.navigation import RUN_ACTIONS, links
from engine.logs.run_log import RunLog
from operations.retention import EXPIRED
from runs.baselines.building import offer_for
from runs.labels.judged import judged_checks
from runs.labels.labelling import labels_on
from runs.models import Exchange, Run, Transcript
from runs.models.results import LISTED_PURPOSES, VARIANT
from runs.queue.cancelling import cancel_run
from runs.queue.delays import run_delay_warning
from runs.reading import log_of
from testcases.models import TestCase
from traces.models import Trace

_WORST_FIRST = ("failed", "errored", "passed")
_MOST_TRACED_TURNS = 50


@page(get="read", of=Run)
def run_page(request: PageRequest, id: UUID) -> HttpResponse:
    context = _context(request, id)
    return render(request, "runs/page.html", context | _failures_around(context["run"]))


@page(get="read", of=Run)
def run_panel(request: PageRequest, id: UUID) -> HttpResponse:
    return render(request, "runs/panel.html", _context(request, id))


@page(post="test", of=Run)
def cancel(request: PageRequest, id: UUID) -> HttpResponse:
    cancel_run(Run.objects.find(request.actor.workspace, id=id))
    return responses.changed(request, reverse("run", args=[id]))


def _context(request: PageRequest, run_id: UUID) -> dict[str, Any]:
    run = Run.objects.find(request.actor.workspace, "assistant", id=run_id)
    kept = Transcript.objects.by_id(run.workspace_id, [run.id]).defer("log").first()
    whole = log_of(run)
    # Retention takes the conversation, and leaves the summary with its checks.
    log = whole or RunLog.model_validate(kept.summary if kept else {})
    repeats = Run.objects.of(run.workspace_id).filter(result=run.result_id).order_by("id")
    cases = TestCase.objects.by_id(run.workspace_id, filter(None, [run.test_case_id]))
    unmet = {each.type for each in log.evaluations if each.outcome != "passed"}
    may_accept = "baseline" in unmet and "write" in request.actor.scopes
    judged = judged_checks(run, kept.summary if kept else {})
    labels = {label.name: label for label in labels_on(run)} if judged else {}
    return {
        "run": run,
        "labels": [(each.name, labels.get(each.name)) for each in judged],
        "baseline_offer": offer_for(run.assistant, run.id) if may_accept else None,
        "log": log,
        "warnings": [warning for warning in log.warnings if warning != EXPIRED],
        "checks": sorted(log.evaluations, key=lambda each: _WORST_FIRST.index(each.outcome)),
        "checks_passed": sum(each.outcome == "passed" for each in log.evaluations),
        "expired": not whole and bool(kept or run.status in _WORST_FIRST),
        "last_reply": kept and kept.summary.get("output"),
        "has_case": cases.exists(),
        "repeats": list(repeats.values("id", "status")) if run.result_id else [],
        "turns": [] if run.result_id else _turns_around(run),
        "trace": run.source == "trace" and Trace.objects.by_id(run.workspace_id, [run.id]).first(),
        "delay": run_delay_warning(run),
        "actions": links(request, RUN_ACTIONS, run.id) if whole and run.finished_at else [],
    }


def _turns_around(run: Run) -> list[UUID]:
    """List the runs of this run's conversation. Each has the id of its turn's first exchange."""
    own = Exchange.objects.by_id(run.workspace_id, [run.id]).values("conversation_id")
    turns = Exchange.objects.of(run.workspace_id).filter(conversation__in=own, run_id=F("id"))
    if run.source == "trace" and turns[_MOST_TRACED_TURNS:].exists():
        return []  # The session's own page lists them.
    return list(turns.order_by("created_at", "id").values_list("id", flat=True))


def _failures_around(run: Run) -> dict[str, UUID | None]:
    """Find the previous and next failure in its suite run, or else from the same source."""
    runs = Run.objects.of(run.workspace_id).filter(status__in=["failed", "errored"])
    if run.suite_run_id:
        runs = runs.filter(suite_run=run.suite_run_id, purpose__in=LISTED_PURPOSES)
    else:
        runs = runs.filter(assistant=run.assistant_id, source=run.source)
        runs = (
            runs.filter(purpose=VARIANT)
            if run.purpose == VARIANT
            else runs.exclude(purpose=VARIANT)
        )
    ids = runs.values_list("id", flat=True)
    return {
        "previous_failure": ids.filter(id__lt=run.id).order_by("-id").first(),
        "next_failure": ids.filter(id__gt=run.id).order_by("id").first(),
    }
