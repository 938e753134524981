"""Published versions: what admitted each, how any two differ, and going back to one."""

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
from dashboard.access import Visit, page
from dashboard.changes import changes
from dashboard.paging import paged
from engine.schema.base import Strict
from releases.publishing import restore

_RESULTS_ON_A_PAGE = 100


class Sides(Strict):
    before: VersionChoice = Field("published", alias="from")
    after: VersionChoice = Field("draft", alias="to")


@page(get="read")
def versions(request: Visit, assistant: Assistant) -> HttpResponseBase:
    same = versions_of(assistant).filter(hash=assistant.draft_hash).values_list("number", flat=True)
    found, readiness = paged(request, versions_of(assistant)), Readiness(assistant.workspace_id)
    context = {
        "page": found,
        "rows": [(each, readiness.why_not_served(each)) for each in found.rows],
        "draft_is_live": assistant.published_version in same,
    }
    return render(request, "assistants/versions.html", context)


@page(get="read")
def version(request: Visit, assistant: Assistant, number: int) -> HttpResponseBase:
    found = _find(assistant, number)
    before = target_of(assistant, found.replaced).spec.dump() if found.replaced else {}
    results = sorted(found.results, key=lambda result: result["status"] == "passed")
    context = {
        "version": found,
        "changes": changes(before, load_spec(found.workspace_id, found.hash).dump()),
        "results": Paginator(results, _RESULTS_ON_A_PAGE).get_page(request.GET.get("page")),
        "faults": Readiness(found.workspace_id).why_not_served(found),
    }
    return render(request, "assistants/version.html", context)


@page(get="read")
def compare(request: Visit, assistant: Assistant) -> HttpResponseBase:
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
def make_live(request: Visit, assistant: Assistant, number: int) -> HttpResponseBase:
    restore(request.actor, assistant, number)
    messages.success(request, f"Version {number} is live again. The draft is as it was.")
    return redirect("versions", assistant.slug)


@page(post="write")
def copy_to_draft(request: Visit, assistant: Assistant, number: int) -> HttpResponseBase:
    spec = load_spec(assistant.workspace_id, _find(assistant, number).hash)
    save_draft(request.actor, assistant, spec, based_on=request.POST.get("based_on", ""))
    messages.success(request, f"The draft is now a copy of version {number}.")
    return redirect("assistant", assistant.slug)


def _find(assistant: Assistant, number: int) -> Version:
    return Version.objects.find(assistant.workspace_id, assistant=assistant, number=number)
