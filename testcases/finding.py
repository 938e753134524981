"""Finds and filters an assistant's cases."""

from collections.abc import Iterable
from typing import Literal
from uuid import UUID

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from assistants.models import Assistant
from engine.schema.base import Label, Strict
from engine.schema.case import Case, TestType
from testcases.models import TestCase, word_list
from workspaces.db.search import containing

LastRunStatus = Literal["idle", "running", "passed", "failed"]


class CaseFilter(Strict):
    last_run_status: LastRunStatus | None = None
    test_type: TestType | None = None
    tag: Label | None = None
    tool: Label | None = None
    """Selects the cases that name this tool, and those whose recent runs called it."""
    archived: bool = False
    search: Label | None = None
    """Searches the name and the first message."""


def cases_of(assistant: Assistant) -> QuerySet[TestCase]:
    """Return all of the assistant's cases, including the archived ones."""
    return TestCase.objects.of(assistant.workspace_id).filter(assistant=assistant).order_by("id")


def cases_by_id(assistant: Assistant, ids: Iterable[UUID]) -> QuerySet[TestCase]:
    return TestCase.objects.by_id(assistant.workspace_id, ids).filter(assistant=assistant)


def active_cases(assistant: Assistant) -> QuerySet[TestCase]:
    return cases_of(assistant).filter(archived=False)


def filtered_cases(assistant: Assistant, wanted: CaseFilter) -> QuerySet[TestCase]:
    return matching_cases(assistant, wanted).filter(archived=wanted.archived)


def matching_cases(assistant: Assistant, wanted: CaseFilter) -> QuerySet[TestCase]:
    """Return the cases that match the filter, which chooses between active and archived ones."""
    exact = wanted.model_dump(include={"last_run_status", "test_type"}, exclude_none=True)
    cases = cases_of(assistant).filter(**exact)
    if wanted.tag:
        cases = cases.filter(tagged(wanted.tag))
    if wanted.tool:
        cases = cases.filter(using_tool(wanted.tool))
    if wanted.search:
        cases = cases.filter(containing(wanted.search, "name", "opening"))
    return cases


def tagged(tag: str) -> Q:
    return _lists("tag_list", tag)


def using_tool(tool: str) -> Q:
    return _lists("tools_named", tool) | _lists("tools_called", tool)


def _lists(column: str, word: str) -> Q:
    # This avoids `contains`, which ignores letter case on SQLite.
    return Q(GreaterThan(StrIndex(column, Value(word_list([word]))), 0))


def case_data(stored: TestCase) -> dict[str, object]:
    """Return the Case as a user would write it. When reading many, join `snapshot` first."""
    labels = {"name": stored.name, "previous_names": stored.previous_names, "tags": stored.tags}
    return {key: value for key, value in labels.items() if value} | dict(stored.snapshot.body)


def case_of(stored: TestCase) -> Case:
    return Case.model_validate(case_data(stored))
