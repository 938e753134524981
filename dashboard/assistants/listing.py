"""Lists the workspace's assistants, each with the counts of its cases by status."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponseBase
from django.shortcuts import render

from assistants.dependents import live_versions
from assistants.models import Assistant, Provider, SpecSnapshot
from assistants.readiness import Readiness
from dashboard.access import PageRequest, page
from dashboard.paging import paged
from runs.models import Result
from testcases.models import TestCase


@page(get="read")
def assistants(request: PageRequest) -> HttpResponseBase:
    workspace_id = request.actor.workspace.id
    found = paged(request, Assistant.objects.of(workspace_id), size=60, oldest_first=True)
    drafts = SpecSnapshot.objects.of(workspace_id).filter(
        hash__in=[each.draft_hash for each in found.rows]
    )
    bodies = dict(drafts.values_list("hash", "body"))
    versions = live_versions(workspace_id).filter(assistant__in=found.rows)
    live, readiness = {each.assistant_id: each for each in versions}, Readiness(workspace_id)
    counts = _counts(workspace_id, found.rows)
    scripted = dict(Provider.objects.of(workspace_id).values_list("name", "stand_in"))
    cards = [
        {
            "assistant": each,
            "draft": bodies[each.draft_hash],
            "is_ahead": each.id in live and live[each.id].hash != each.draft_hash,
            "why_not_served": readiness.why_not_served(live.get(each.id)),
            "is_scripted": scripted.get(bodies[each.draft_hash].get("provider")),
            "counts": dict(counts[each.id]),
        }
        for each in found.rows
    ]
    context = {"page": found, "cards": cards, "has_own_model": not all(scripted.values())}
    return render(request, "assistants/list.html", context)


def _counts(workspace_id: UUID, listed: Sequence[Assistant]) -> dict[UUID, Counter[str]]:
    """A result on an earlier draft counts as not run, and errors count apart from failures."""
    drafts = {each.id: each.draft_hash for each in listed}
    cases = TestCase.objects.of(workspace_id).filter(assistant__in=listed, archived=False)
    groups = cases.values_list("assistant_id", "last_run_status", "last_spec_hash")
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    for assistant_id, status, spec_hash, number in groups.annotate(Count("id")):
        counts[assistant_id][status if spec_hash == drafts[assistant_id] else "idle"] += number
    last = Result.objects.by_id(workspace_id, [OuterRef("last_result_id")])  # type: ignore[list-item]
    failing = cases.filter(last_run_status="failed").alias(status=Subquery(last.values("status")))
    errors = failing.filter(status="errored").values_list("assistant_id", "last_spec_hash")
    for assistant_id, spec_hash, number in errors.annotate(Count("id")):
        if spec_hash == drafts[assistant_id]:
            counts[assistant_id].update(failed=-number, errored=number)
    return counts
