"""Serves the Tests tab."""

from typing import get_args
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from assistants.drafts import draft_of
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.cases import table
from dashboard.cases.trend import trend_of
from dashboard.editing.forms import given
from dashboard.navigation import TESTS_MENU, links
from dashboard.paging import id_in, paged
from engine.schema.case import TestType
from engine.verdicts.coverage import parts_of_spec
from runs.queue.delays import delay_warning
from runs.reading import suite_runs_of

_RUNNING_SHOWN = 3


@page(get="read")
def tests(request: PageRequest, assistant: Assistant) -> HttpResponse:
    wanted = table.TableFilter.parse(given(request.GET, table.TableFilter.model_fields))
    cases = table.shown_cases(assistant, wanted).select_related("snapshot")
    found = paged(request, cases, oldest_first=True)
    draft = draft_of(assistant)
    counts = table.counts_of(assistant, wanted)
    running = list(suite_runs_of(assistant).filter(finished_at=None)[:_RUNNING_SHOWN])
    context = {
        "wanted": wanted,
        "filtered": bool(wanted.dump()),
        "page": found,
        "rows": table.rows_of(assistant, found.rows),
        # Reversing a URL for each row would cost more than the rest of the row.
        "cases_url": reverse("case", args=[UUID(int=0)]).rpartition("/")[0],
        "counts": counts,
        "chips": [(state, count) for state, count in counts.items() if state != "all"],
        "running": running,
        "busy": bool(running or counts["running"]),
        "delay": delay_warning(assistant.workspace_id, assistant_id=assistant.id),
        "ended_suite_runs": suite_runs_of(assistant).exclude(finished_at=None).values_list("id"),
        "trend": trend_of(assistant),
        "types": get_args(TestType),
        "tags": table.tags_of(assistant),
        "tools": table.tools_of(draft),
        "can_be_covered": any(parts_of_spec(draft))
        and (counts["all"] > counts["idle"] or wanted.dump()),
        "menu": links(request, TESTS_MENU, assistant.slug),
        "open_run": id_in(request, "run"),
    }
    return render(request, "cases/tab.html", context)
