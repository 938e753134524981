"""Serves the Tests tab's coverage line. It reads every result, so it loads apart and is cached."""

from collections.abc import Hashable
from functools import lru_cache

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from releases.coverage import Coverage, coverage_of
from runs.reading import suite_runs_of
from testcases.finding import active_cases

_UNCOVERED_SHOWN = 3


@page(get="read")
def coverage_line(request: PageRequest, assistant: Assistant) -> HttpResponse:
    coverage = _coverage(assistant, _state_of(assistant))
    context = {
        "coverage": coverage,
        "parts": len(coverage.covered) + len(coverage.uncovered),
        "missed": coverage.uncovered[:_UNCOVERED_SHOWN],
        "more": len(coverage.uncovered[_UNCOVERED_SHOWN:]),
    }
    return render(request, "cases/coverage_line.html", context)


@lru_cache(maxsize=128)
def _coverage(assistant: Assistant, state: Hashable) -> Coverage:
    return coverage_of(assistant)


def _state_of(assistant: Assistant) -> Hashable:
    """Return a cache key that changes with the draft, with any case, and with each new result."""
    cases = active_cases(assistant).values_list("hash", "last_run_status", "last_result_id")
    suites = suite_runs_of(assistant).values_list("id", "unfinished")
    running = suites.filter(finished_at=None)
    return assistant.draft_hash, hash(tuple(cases)), suites.first(), tuple(running)
