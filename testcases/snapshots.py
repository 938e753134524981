"""Validates cases and stores their snapshots."""

from collections.abc import Sequence
from uuid import UUID

from assistants.uploads import missing_uploads
from engine import limits
from engine.errors import Invalid, Problem
from engine.schema.case import Case
from engine.schema.content import FilePart, parts_of
from testcases.models import CaseSnapshot
from workspaces.db.bulk import chunks, insert_rows
from workspaces.ids import new_id

_PROBLEMS_REPORTED = 1000


def parse_cases(items: Sequence[object]) -> list[Case]:
    """Parse all the cases, or raise `Invalid` with each fault under its case's index."""
    if len(items) > limits.CASES_PER_REQUEST:
        raise Invalid.at("", f"At most {limits.CASES_PER_REQUEST:,} cases at once.", "too_many")
    cases: list[Case] = []
    problems: list[Problem] = []
    for place, item in enumerate(items):
        try:
            cases.append(Case.parse(item))
        except Invalid as error:
            problems += error.under(str(place)).problems
            if len(problems) >= _PROBLEMS_REPORTED:
                break
    if problems:
        raise Invalid(problems)
    return cases


def check_cases(workspace_id: UUID, cases: Sequence[Case]) -> None:
    """Refuse a name that is given twice, and an upload that the workspace does not have."""
    problems, names, files = [], set(), []
    for place, case in enumerate(cases):
        if case.name in names:
            problems.append(Problem(f"{place}.name", f'"{case.name}" is given twice.', "unique"))
        names.add(case.name)
        field = f"{place}.{'transcript' if case.transcript else 'content'}"
        for message in case.script:
            if not isinstance(message.said, str):
                parts = parts_of(message.said)
                files += [(field, part.file_uri) for part in parts if isinstance(part, FilePart)]
    missing = missing_uploads(workspace_id, (uri for _, uri in files))
    problems += [
        Problem(field, f"This workspace has no {uri}. Upload the file first.")
        for field, uri in files
        if uri in missing
    ]
    if problems:
        raise Invalid(problems)


def store_snapshots(workspace_id: UUID, cases: Sequence[Case]) -> dict[str, UUID]:
    """Store the snapshots, and return their ids by hash. The caller holds the workspace's lock."""
    by_hash = {case.hash: case for case in cases}
    ids: dict[str, UUID] = {}
    for hashes in chunks(list(by_hash)):
        ids.update(
            CaseSnapshot.objects.of(workspace_id).filter(hash__in=hashes).values_list("hash", "id")
        )
    rows = [
        {"id": ids.setdefault(case_hash, new_id()), "hash": case_hash, "body": case.body}
        for case_hash, case in by_hash.items()
        if case_hash not in ids
    ]
    insert_rows(CaseSnapshot, workspace_id, rows)
    return ids
