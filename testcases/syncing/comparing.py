"""Pairs the cases of a suite file with the stored cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from assistants.models import Assistant
from assistants.snapshots import with_documents_read
from engine import limits
from engine.errors import Invalid
from engine.hashing import content_hash
from engine.schema.base import Strict
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import listing, quote
from testcases.finding import case_data, cases_by_id, cases_of
from testcases.matching import match_by_name
from testcases.models import TestCase
from testcases.snapshots import check_cases
from testcases.syncing.memory import SyncRecord, state_of
from workspaces.db.bulk import chunks

Action = Literal["created", "updated", "restored", "archived", "added", "removed", "kept"]


class SuiteFile(Strict):
    spec: Spec | None = None
    tests: list[Case] | None = Field(None, max_length=limits.CASES_PER_REQUEST)
    force: bool = False
    """Where the two sides conflict, overwrite the other side."""

    def checked_spec(self, workspace_id: UUID) -> Spec | None:
        """Check the cases, and return the Spec as it would be stored."""
        try:
            check_cases(workspace_id, self.tests or [])
        except Invalid as error:
            raise error.under("tests") from None
        try:
            return self.spec and with_documents_read(workspace_id, self.spec)
        except Invalid as error:
            raise error.under("spec") from None


class Change(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    name: str | None
    """The case's name, or null for the draft."""
    action: Action
    previous_name: str | None = None
    fields: list[str] = []
    """The names of the fields that differ."""
    conflict: str | None = None
    """Why this change needs `force`."""


@dataclass
class Pair:
    """Holds one case as the file and the server have it.

    Either may be missing, and `stored` may be archived.
    """

    case: Case | None
    stored: TestCase | None
    sync_record: SyncRecord
    place: int | None = None

    @cached_property
    def in_file(self) -> str:
        return state_of(self.case)

    @cached_property
    def on_server(self) -> str:
        return state_of(self.stored)


def pair_cases(
    assistant: Assistant | None, cases: Sequence[Case], marks: dict[str, SyncRecord]
) -> list[Pair]:
    """Pair the file's cases in order, then the active cases that it lacks.

    New cases are added to `marks`.
    """
    columns = ("name", "previous_names", "tags", "hash", "archived", "managed_by", "workspace_id")
    rows = {str(row.id): row for row in cases_of(assistant).only(*columns)} if assistant else {}
    active = [row for row in rows.values() if not row.archived]
    matches = match_by_name(active, [(case.name, case.previous_names) for case in cases])
    keys = [str(row.id) if row else None for row in matches]
    taken = set(keys)
    # These find a case that was renamed, archived or deleted since the file last held it.
    once_named = {name: key for key in marks if key not in taken for name in marks[key].names}
    pairs = []
    for place, (case, key) in enumerate(zip(cases, keys, strict=True)):
        known = (once_named.get(name) for name in (case.name, *case.previous_names))
        key = key or next((each for each in known if each and each not in taken), None)
        taken.add(key)
        sync_record = marks.setdefault(key, SyncRecord()) if key else SyncRecord()
        pairs.append(Pair(case, rows.get(key or ""), sync_record, place))
    return pairs + [
        Pair(None, row, marks.setdefault(str(row.id), SyncRecord()))
        for row in active
        if str(row.id) not in taken
    ]


def stored_data(assistant: Assistant, pairs: Iterable[Pair]) -> dict[UUID, dict[str, Any]]:
    return {
        row.id: case_data(row)
        for ids in chunks([pair.stored.id for pair in pairs if pair.stored])
        for row in cases_by_id(assistant, ids).select_related("snapshot")
    }


def differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return [k for k in {**one, **other} if content_hash(one.get(k)) != content_hash(other.get(k))]


def in_conflict(changes: Iterable[Change]) -> str:
    """Name the draft and the cases whose changes need `force`.

    The text is empty if there are none.
    """
    return listing(
        ["the draft" if c.name is None else quote(c.name) for c in changes if c.conflict]
    )
