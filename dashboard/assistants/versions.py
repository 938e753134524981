"""Lists, compares and restores published versions."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from pydantic import Field

from assistants.drafts import save_draft
from assistants.models import Assistant, Version
from assistants.readiness import Readiness
from assistants.snapshots import load_spec
from assistants.versions import VersionChoice, target_of, versions_of
from dashboard.access import PageRequest, page
from dashboard.editing.changes import changes
from dashboard.paging import paged
from engine.schema.base import Strict
from releases.publishing import restore
from runs.models import Run
from runs.results.warnings import warnings_of

_RESULTS_ON_A_PAGE = 100


class Sides(Strict):
    before: VersionChoice = Field("published", alias="from")
    after: VersionChoice = Field("draft", alias="to")


@page(get="read")
def versions(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    same = versions_of(assistant).filter(hash=assistant.draft_hash).values_list("number", flat=True)
    found, readiness = paged(request, versions_of(assistant)), Readiness(assistant.workspace_id)
    context = {
        "page": found,
        "rows": [(each, readiness.why_not_served(each)) for each in found.rows],
        "draft_is_live": assistant.published_version in same,
    }
    return render(request, "assistants/versions.html", context)


@page(get="read")
def version(request: PageRequest, assistant: Assistant, number: int) -> HttpResponseBase:
    found = _find(assistant, number)
    before = target_of(assistant, found.replaced).spec.dump() if found.replaced else {}
    results = sorted(found.results, key=lambda result: result["status"] == "passed")
    shown = Paginator(results, _RESULTS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "version": found,
        "changes": changes(before, load_spec(found.workspace_id, found.hash).dump()),
        "results": shown,
        "rows": _with_warnings(found.workspace_id, list(shown)),
        "faults": Readiness(found.workspace_id).why_not_served(found),
    }
    return render(request, "assistants/version.html", context)


@page(get="read")
def compare(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    sides = Sides.parse({key: request.GET[key] for key in ("from", "to") if key in request.GET})
    before, after = (
        target_of(assistant, sides.before, "from"),
        target_of(assistant, sides.after, "to"),
    )
    context = {
        "sides": [("from", "From", before.number), ("to", "To", after.number)],
        "numbers": versions_of(assistant).order_by("-number").values_list("number", flat=True),
        "changes": changes(before.spec.dump(), after.spec.dump()),
    }
    return render(request, "assistants/version_diff.html", context)


@page(post="write")
def make_live(request: PageRequest, assistant: Assistant, number: int) -> HttpResponseBase:
    restore(request.actor, assistant, number)
    messages.success(request, f"Version {number} is live again. The draft is as it was.")
    return redirect("versions", assistant.slug)


@page(post="write")
def copy_to_draft(request: PageRequest, assistant: Assistant, number: int) -> HttpResponseBase:
    spec = load_spec(assistant.workspace_id, _find(assistant, number).hash)
    save_draft(request.actor, assistant, spec, based_on=request.POST.get("based_on", ""))
    messages.success(request, f"The draft is now a copy of version {number}.")
    return redirect("assistant", assistant.slug)


def _with_warnings(
    workspace_id: UUID, results: list[dict[str, Any]]
) -> list[tuple[dict[str, Any], list[str]]]:
    """Pair each of a version's results with the warnings that the Publish tab showed for it."""
    runs = Run.objects.by_id(workspace_id, [UUID(each["run"]) for each in results])
    result_ids = {str(run): result for run, result in runs.values_list("id", "result_id") if result}
    warned = warnings_of(workspace_id, result_ids.values())
    by_run = {run: warned.get(result, []) for run, result in result_ids.items()}
    return [(each, by_run.get(each["run"], [])) for each in results]


def _find(assistant: Assistant, number: int) -> Version:
    return Version.objects.find(assistant.workspace_id, assistant=assistant, number=number)
