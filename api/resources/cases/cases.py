"""The routes that create, read, change, run and archive cases."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import RootModel

from api.paging import Paging, page, page_of
from api.resource import Resource, operation, without
from api.resources.runs.runs import RunOut, shown_run
from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.errors import Problem
from engine.linting.problems import case_problems
from engine.schema.case import Case
from runs.results.ordering import ordered_id
from runs.suites.starting import start_case
from testcases import editing
from testcases.finding import CaseFilter, LastRunStatus, case_of, cases_by_id, filtered_cases
from testcases.models import TestCase
from testcases.snapshots import parse_cases
from testcases.writing import Manager
from workspaces.db.bulk import chunks


class CaseOut(Case):
    id: UUID
    assistant: str
    case_hash: str
    last_run_status: LastRunStatus
    last_run: UUID | None
    stale: bool
    """True if the draft or the rules of grading changed since the last run."""
    unproved: bool
    """True if the case's newest pass had too few repeats, or came from an agent that was attached
    with a key that lacks `write`. `last_run_status` then follows the run before it.
    """
    archived: bool
    managed_by: Manager
    problems: list[Problem]
    """The things that the case refers to and the draft lacks. Such a case never passes."""
    created_at: datetime


class NewCases(RootModel[Case | list[Case]]):
    pass


class CreatedCases(RootModel[CaseOut | list[CaseOut]]):
    pass


class CaseQuery(CaseFilter, Paging):
    pass


_READ_ONLY = set(CaseOut.model_fields) - set(Case.model_fields)
_DEFAULTS = {
    name: field.get_default(call_default_factory=True)
    for name, field in Case.model_fields.items()
    if name != "name"
}


def shown_cases(assistant: Assistant, rows: Iterable[TestCase]) -> list[dict[str, Any]]:
    draft = draft_of(assistant)
    return [
        {
            "id": stored.id,
            "assistant": assistant.slug,
            "name": stored.name,
            **_DEFAULTS,
            **stored.snapshot.body,
            "previous_names": stored.previous_names,
            "tags": stored.tags,
            "test_type": stored.test_type,
            "case_hash": stored.hash,
            "last_run_status": stored.last_run_status,
            "last_run": stored.last_run_id,
            "stale": stored.is_stale(assistant.draft_hash),
            "unproved": stored.unproved,
            "archived": stored.archived,
            "managed_by": stored.managed_by,
            "problems": case_problems(draft, case_of(stored)),
            "created_at": stored.created_at,
        }
        for stored in rows
    ]


class CaseResource(Resource):
    def case(self, case_id: UUID) -> TestCase:
        return TestCase.objects.find(self.workspace_id, "assistant", "snapshot", id=case_id)

    def shown(self, case_id: UUID) -> dict[str, Any]:
        stored = self.case(case_id)
        return shown_cases(stored.assistant, [stored])[0]


class Cases(CaseResource):
    @operation("read", query=CaseQuery, returns=page_of(CaseOut))
    def get(self, slug: str, query: CaseQuery) -> Any:
        """List cases"""
        assistant = self.assistant(slug)
        rows = filtered_cases(assistant, query).select_related("snapshot")
        return page(self, rows, query, lambda found: shown_cases(assistant, found))

    @operation("write", takes=NewCases, returns=CreatedCases, status=201)
    def post(self, slug: str) -> Any:
        """Create a case, or a list of them: all or nothing"""
        assistant, data = self.assistant(slug), self.json()
        if not isinstance(data, list):
            case = Case.parse(without(data, _READ_ONLY))
            return self.shown(editing.create_case(assistant, case).id)
        cases = parse_cases([without(item, _READ_ONLY) for item in data])
        shown = []
        for ids in chunks(editing.create_cases(assistant, cases)):
            rows = cases_by_id(assistant, ids).select_related("snapshot").order_by("id")
            shown += shown_cases(assistant, rows)
        return shown


class OneCase(CaseResource):
    @operation("read", returns=CaseOut)
    def get(self, id: UUID) -> Any:
        """Read a case"""
        return self.shown(id)

    @operation("write", changes=Case, returns=CaseOut)
    def patch(self, id: UUID, changes: object) -> Any:
        """Change a case

        A change to anything but its name and tags sets it back to `idle`.
        """
        return self.shown(editing.update_case(self.actor, self.case(id), changes).id)

    @operation("write")
    def delete(self, id: UUID) -> None:
        """Delete a case"""
        editing.delete_cases(self.actor, self.case(id).assistant, [id])


class RunCase(CaseResource):
    @operation("test", returns=RunOut, status=202, headers=["Idempotency-Key"])
    def post(self, id: UUID) -> Any:
        """Run a case on the draft"""
        stored = self.case(id)
        with self.once(ordered_id) as run_id:
            return shown_run(self, start_case(stored, run_id=run_id))


class ArchiveCase(CaseResource):
    @operation("write", returns=CaseOut)
    def post(self, id: UUID) -> Any:
        """Archive a case

        It keeps its history, and is left out of suite runs and the gate.
        """
        editing.archive_cases(self.actor, self.case(id).assistant, [id])
        return self.shown(id)


class RestoreCase(CaseResource):
    @operation("write", returns=CaseOut)
    def post(self, id: UUID) -> Any:
        """Restore an archived case"""
        editing.restore_cases(self.actor, self.case(id).assistant, [id])
        return self.shown(id)


class ResetCase(CaseResource):
    @operation("write", returns=CaseOut)
    def post(self, id: UUID) -> Any:
        """Set a case back to `idle`

        Its results stay, and still count at the gate.
        """
        editing.reset_cases(self.case(id).assistant, [id])
        return self.shown(id)
