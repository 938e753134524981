"""Compares two suite runs, or two runs, side by side."""

import re
from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from assistants.snapshots import load_spec
from dashboard.access import PageRequest, page
from dashboard.editing import changes
from dashboard.paging import id_in
from engine.errors import Invalid
from releases.compare import Change, Comparison, compare, diff_runs, suite_run_before
from runs.models import Run, SuiteRun
from runs.reading import suite_runs_of
from workspaces.errors import Conflict, NotFound

# Each group has a title, and a colour for its count.
_GROUPS: dict[Change, tuple[str, str]] = {
    "regressed": ("Regressed", "bad"),
    "no_verdict": ("No verdict", "warn"),
    "improved": ("Improved", "good"),
    "added": ("Added", ""),
    "edited": ("Edited", ""),
    "removed": ("Removed", ""),
    "same": ("Unchanged", ""),
}
_MEASURES = {"cost": "Cost", "latency_ms": "Latency", "tokens": "Tokens"}
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CHOICES, _CASES_SHOWN = 50, 50


@page(get="read", of=SuiteRun)
def suite_runs(request: PageRequest, id: UUID) -> HttpResponse:
    workspace = request.actor.workspace
    after = SuiteRun.objects.find(workspace, "assistant", id=id)
    request.assistant = after.assistant
    choices = suite_runs_of(
        after.assistant, with_variants=after.is_variant, with_scheduled=True
    ).exclude(id=id)
    others = list(choices.defer("verdict")[:_CHOICES])
    context: dict[str, Any] = {"after": after, "others": others, "tab": "Suite runs"}
    if before := _other_suite_run(request, after):
        comparison = compare(before, after)
        others += [] if before in others else [before]
        context |= {
            "before": before,
            "changes": _spec_changes(before, after),
            "measures": _measures(comparison),
            "groups": _groups(request, comparison),
        }
    return render(request, "insights/compare.html", context)


def _other_suite_run(request: PageRequest, after: SuiteRun) -> SuiteRun | None:
    if other_id := id_in(request, "with"):
        return SuiteRun.objects.find(after.workspace_id, id=other_id)
    try:
        return suite_run_before(after)
    except Invalid:
        return None


def _groups(request: PageRequest, comparison: Comparison) -> list[dict[str, Any]]:
    """Return the first page of each kind of change, or any page of the kind in `?change=`."""
    only, groups = request.GET.get("change"), []
    titles = dict(_GROUPS)
    if comparison.before.partial:
        titles["added"] = ("Not in the run before", "")
    if comparison.after.partial:
        titles["removed"] = ("Not in the run after", "")
    for change, (title, tone) in titles.items():
        if cases := [case for case in comparison.cases if case.change == change]:
            is_only = change == only
            shown = Paginator(cases, _CASES_SHOWN).get_page(is_only and request.GET.get("page"))
            is_listed = is_only or only not in _GROUPS
            group = {"change": change, "title": title, "tone": tone, "count": len(cases)}
            groups.append(group | {"cases": shown if is_listed else None})
    return groups


def _measures(comparison: Comparison) -> list[dict[str, Any]]:
    measures = []
    for name, label in _MEASURES.items():
        old, new = (getattr(side.per_run, name) for side in (comparison.before, comparison.after))
        percent = round((new - old) / old * 100) if old and new is not None else None
        measures.append({"name": name, "label": label, "old": old, "new": new, "percent": percent})
    return measures


def _spec_changes(before: Run | SuiteRun, after: Run | SuiteRun) -> list[changes.Change]:
    if before.spec_hash == after.spec_hash:
        return []
    old, new = (load_spec(each.workspace_id, each.spec_hash).dump() for each in (before, after))
    return changes.changes(old, new)


@page(get="read", of=Run)
def runs(request: PageRequest, id: UUID) -> HttpResponse:
    after = Run.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = after.assistant
    context: dict[str, Any] = {"after": after}
    try:
        if typed := request.GET.get("with", "").strip():
            context["before"] = before = _run_named(after.workspace_id, typed)
            context["diff"] = diff_runs(before, after)
            context |= {
                "changes": _spec_changes(before, after),
                "sides": [("Before", before), ("After", after)],
            }
    except (Conflict, Invalid, NotFound) as error:
        context["refusal"] = str(error)
    if request.htmx:
        return render(request, "insights/sides.html", context)
    alike = Run.objects.of(after.workspace_id).filter(assistant=after.assistant_id)
    if after.test_case_id:
        alike = alike.filter(test_case=after.test_case_id)
    else:
        alike = alike.filter(source=after.source, case_name=after.case_name)
    ended = alike.filter(finished_at__isnull=False).exclude(id=id).select_related("suite_run")
    context["others"] = ended.defer("suite_run__verdict").order_by("-id")[:20]
    return render(request, "insights/diff.html", context)


def _run_named(workspace_id: UUID, typed: str) -> Run:
    """Find a run by its id, or by any link that ends with the id."""
    if not (ids := _ID.findall(typed)):
        raise Invalid.at("", "That is neither a run's link nor its id.")
    return Run.objects.find(workspace_id, id=ids[-1])
