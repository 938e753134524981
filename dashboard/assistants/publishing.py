"""Serves the Publish tab, with the draft's changes and the gate's verdict on each case."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.readiness import draft_problems
from assistants.versions import target_of
from dashboard.access import PageRequest, page
from dashboard.assistants.gate_rows import BLAMABLE, rows_of, with_failures
from dashboard.assistants.settings import POLICIES
from dashboard.editing.changes import changes
from engine.errors import Invalid
from releases.gate import count_regradable, gate_of, run_missing
from releases.notices import notices_for
from releases.publishing import Publication, live_copy_of_draft, publish
from runs.suites.selection import SuiteRequest
from runs.suites.starting import start_suite_run
from workspaces.errors import Conflict

_CASES_ON_A_PAGE = 100
# Asking the gate reads every case, so a large suite is asked less often.
_CASES_PER_SECOND_BETWEEN_POLLS = 2_000


@page(get="read", post="write")
def card(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    note, refusal = request.POST.get("note", "").replace("\r\n", "\n"), None
    if request.method == "POST":
        try:
            wanted = Publication.parse({"hash": request.POST.get("hash", ""), "note": note.strip()})
            version = publish(request.actor, assistant, wanted)
        except (Conflict, Invalid) as error:
            refusal = str(error)
            if isinstance(error, Conflict) and error.code == "draft_changed":
                refusal = f"{_changed(assistant)} Read the change again."
        else:
            messages.success(request, f"Version {version.number} is live.")
            return redirect("version", assistant.slug, version.number)
    live = target_of(assistant, "published").spec.dump() if assistant.published_version else {}
    context = _gate(request, assistant, assistant.draft_hash) | {
        "changes": changes(live, draft_of(assistant).dump()),
        "policy": POLICIES[assistant.gate_policy],
        "note": note,
        "refusal": refusal,
    }
    # Only opening the card starts runs unasked, and never one that has a result, such as an error.
    context["starts_itself"] = (
        context["can_run"]
        and context["is_untried"]
        and not context["is_live"]
        and not context["regradable"]
    )
    return render(request, "assistants/publish.html", context)


@page(get="read", post="test")
def gate(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    """Render the part of the tab that changes while cases run. A POST starts them."""
    seen = request.GET.get("hash", "")
    if request.method == "POST" and seen == assistant.draft_hash:
        _start(request, assistant)
    context = _gate(request, assistant, seen) | {"is_update": True}
    return render(request, "assistants/gate_update.html", context)


def _changed(assistant: Assistant) -> str:
    return f"The draft has since been changed by {assistant.draft_author}."


def _start(request: PageRequest, assistant: Assistant) -> None:
    if "again" not in request.POST:
        run_missing(
            request.actor, assistant, seen=assistant.draft_hash, regrade="regrade" in request.POST
        )
    elif ids := [draft_case.test_case_id for draft_case in gate_of(assistant).failing]:
        start_suite_run(request.actor, assistant, SuiteRequest.model_construct(test_cases=ids))


def _gate(request: PageRequest, assistant: Assistant, seen: str) -> dict[str, Any]:
    found, is_outdated = gate_of(assistant), seen != assistant.draft_hash
    rows = Paginator(rows_of(found), _CASES_ON_A_PAGE).get_page(request.GET.get("page"))
    with_failures(assistant, list(rows))
    statuses = [decision.status for decision in found.decisions]
    has_problem = bool(draft_problems(assistant.workspace_id, draft_of(assistant)))
    can_run = "test" in request.actor.scopes and not is_outdated and not has_problem
    is_live = live_copy_of_draft(assistant) is not None
    if is_outdated:
        reason = _changed(assistant)
    elif is_live:
        reason = f"There is nothing to publish: the draft is version {assistant.published_version}."
    elif found.state == "open" and "write" not in request.actor.scopes:
        reason = "Only an editor or an owner can publish."
    else:
        reason = found.reason
    may_publish = found.state == "open" and "write" in request.actor.scopes
    return {
        "gate": found,
        "hash": seen,
        "rows": rows,
        "notices": notices_for(assistant, found),
        "reason": reason,
        "is_live": is_live,
        "is_outdated": is_outdated,
        "has_problem": has_problem,
        "may_publish": may_publish and not is_outdated and not is_live,
        "can_run": can_run,
        "regradable": can_run and "running" not in statuses and count_regradable(assistant, found),
        "is_untried": "not_run" in statuses or "unexamined" in statuses,
        "may_try_again": bool({"failed", "errored"} & set(statuses)) and not found.needs_run,
        "may_blame": assistant.published_version and not set(BLAMABLE).isdisjoint(statuses),
        "running": statuses.count("running"),
        "ended": len(statuses) - statuses.count("running") - statuses.count("not_run"),
        "poll_seconds": 1 + len(statuses) // _CASES_PER_SECOND_BETWEEN_POLLS,
    }
