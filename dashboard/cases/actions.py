"""Archives, restores, resets and deletes one case or many."""

from typing import Literal
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from pydantic import Field

from assistants.models import Assistant
from dashboard import responses
from dashboard.access import PageRequest, page
from dashboard.cases.list_filters import list_address
from engine.schema.base import Strict
from engine.wording import counted
from testcases import editing
from testcases.finding import cases_by_id
from workspaces.errors import NotFound


class CaseChange(Strict):
    action: Literal["archive", "restore", "reset", "delete"]
    case: list[UUID] = Field(min_length=1, max_length=1000)


@page(post="write")
def change_cases(request: PageRequest, assistant: Assistant) -> HttpResponse:
    asked = {"action": request.POST.get("action"), "case": request.POST.getlist("case")}
    change = CaseChange.parse(asked)
    ids = list(cases_by_id(assistant, change.case).values_list("id", flat=True))
    if not ids:
        raise NotFound("There is no such case.")
    cases = counted(len(ids), "case")
    match change.action:
        case "archive":
            editing.archive_cases(request.actor, assistant, ids)
            messages.success(request, f"Archived {cases}.")
        case "restore":
            editing.restore_cases(request.actor, assistant, ids)
            messages.success(request, f"Restored {cases}.")
        case "reset":
            editing.reset_cases(assistant, ids)
            messages.success(request, f"Reset {cases}.")
        case "delete":
            editing.delete_cases(request.actor, assistant, ids)
            messages.success(request, f"Deleted {cases}.")
    return responses.changed(request, list_address(request))
