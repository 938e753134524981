"""Shows and searches the audit log."""

from django.http import HttpResponseBase
from django.shortcuts import render

from dashboard.access import PageRequest, page
from dashboard.paging import paged
from workspaces.db.search import containing
from workspaces.models import AuditEvent


@page(get="admin")
def audit_log(request: PageRequest) -> HttpResponseBase:
    events = AuditEvent.objects.of(request.actor.workspace)
    for word in request.GET.get("search", "")[:200].split():
        events = events.filter(containing(word, "actor", "action", "subject"))
    return render(request, "workspace/audit.html", {"page": paged(request, events)})
