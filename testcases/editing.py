"""Creates, changes and deletes cases.

Every write holds the workspace's lock, so none can overlap a publish.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db import IntegrityError
from django.db.models import QuerySet

from assistants.drafts import editing
from assistants.models import Assistant
from engine.errors import Invalid, Problem
from engine.schema.case import Case
from testcases.finding import active_cases, case_data, cases_by_id, cases_of
from testcases.models import TestCase
from testcases.snapshots import check_cases
from testcases.writing import CaseWrites, Manager, make_idle
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import chunks
from workspaces.errors import Conflict, Outdated

_NAME_TAKEN = 'Another active case is named "{}".'


def create_cases(
    assistant: Assistant, cases: Sequence[Case], *, managed_by: Manager = "service"
) -> list[UUID]:
    """Create all the cases or none. Each fault is reported under its case's index in the list."""
    check_cases(assistant.workspace_id, cases)
    writes = CaseWrites(assistant.workspace_id, assistant.id)
    ids = writes.create(cases, managed_by)
    try:
        with editing(assistant):
            writes.write()
    except IntegrityError:
        if not (taken := _names_taken(assistant, [case.name for case in cases])):
            raise Conflict("Someone else used one of these names meanwhile. Try again.") from None
        raise Invalid(
            Problem(f"{place}.name", _NAME_TAKEN.format(case.name), "unique")
            for place, case in enumerate(cases)
            if case.name in taken
        ) from None
    return ids


def create_case(assistant: Assistant, case: Case) -> TestCase:
    try:
        return cases_of(assistant).get(id=create_cases(assistant, [case])[0])
    except Invalid as error:
        raise _of_one_case(error) from None


def update_case(
    actor: Actor,
    stored: TestCase,
    changes: object,
    *,
    replace: bool = False,
    based_on: str | None = None,
) -> TestCase:
    """Change some fields, or with `replace` all. `based_on` is the `revision` that was read."""
    assistant = stored.assistant
    with editing(assistant):
        stored = TestCase.objects.find(stored.workspace_id, "snapshot", id=stored.id)
        if based_on is not None and based_on != revision(stored):
            raise Outdated("Someone else changed this case since you read it.")
        case = Case.patched({} if replace else case_data(stored), changes)
        try:
            check_cases(stored.workspace_id, [case])
        except Invalid as error:
            raise _of_one_case(error) from None
        if (
            case.name != stored.name
            and not stored.archived
            and _names_taken(assistant, [case.name])
        ):
            raise Invalid.at("name", _NAME_TAKEN.format(case.name), "unique")
        writes = CaseWrites(assistant.workspace_id, assistant.id)
        writes.rewrite(actor, assistant.slug, [(stored, case)])
        writes.write()
        return cases_of(assistant).get(id=stored.id)


def revision(stored: TestCase) -> str:
    return stored.edited_at.isoformat()


def reset_cases(assistant: Assistant, ids: Sequence[UUID]) -> None:
    """Set cases back to `idle`. Their results stay, and still count at the gate."""
    with editing(assistant):
        for cases in _batches(assistant, ids):
            make_idle(cases, last_failed=False)


def archive_cases(actor: Actor, assistant: Assistant, ids: Sequence[UUID]) -> None:
    with editing(assistant):
        for cases in _batches(assistant, ids):
            active = cases.filter(archived=False)
            _audit(actor, "case.archived", assistant, active)
            active.update(archived=True)


def restore_cases(actor: Actor, assistant: Assistant, ids: Sequence[UUID]) -> None:
    with editing(assistant):
        for cases in _batches(assistant, ids):
            archived = cases.filter(archived=True)
            names = list(archived.values_list("name", flat=True))
            taken = _names_taken(assistant, names)
            for name in names:
                if name in taken:
                    raise Conflict(
                        f"{_NAME_TAKEN.format(name)} Rename one of them first.", "unique"
                    )
                taken.add(name)
            _audit(actor, "case.restored", assistant, archived)
            archived.update(archived=False)


def delete_cases(actor: Actor, assistant: Assistant, ids: Sequence[UUID]) -> None:
    """Delete cases. Their runs stay, under the name that the case had when it ran."""
    with editing(assistant):
        for cases in _batches(assistant, ids):
            _audit(actor, "case.deleted", assistant, cases)
            cases.delete()


def _batches(assistant: Assistant, ids: Sequence[UUID]) -> list[QuerySet[TestCase]]:
    return [cases_by_id(assistant, some) for some in chunks(ids)]


def _audit(actor: Actor, action: str, assistant: Assistant, cases: QuerySet[TestCase]) -> None:
    audit.record_each(actor, action, cases.values_list("name", flat=True), assistant=assistant.slug)


def _names_taken(assistant: Assistant, names: Sequence[str]) -> set[str]:
    active = active_cases(assistant).order_by().values_list("name", flat=True)
    return {name for some in chunks(names) for name in active.filter(name__in=some)}


def _of_one_case(error: Invalid) -> Invalid:
    return Invalid(
        Problem(problem.field.removeprefix("0."), problem.message, problem.code)
        for problem in error.problems
    )
