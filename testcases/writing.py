"""Prepares changes to many cases before the workspace's lock is taken, and writes them under it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from assistants.models import Assistant
from engine.linting.problems import tools_named
from engine.schema.case import Case
from testcases.finding import cases_of
from testcases.models import TestCase, word_list
from testcases.snapshots import store_snapshots
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import Statement, chunks, execute, inserts, updates
from workspaces.db.locks import ROWS_PER_STEP, Steps
from workspaces.ids import new_id

Manager = Literal["file", "service"]

_OPENING_LENGTH = 500
# During `write`, this placeholder in `last_spec_hash` marks the cases that go back to `idle`.
_TO_RESET = "reset"


class CaseWrites:
    """Collects the changes to one assistant's cases. None can be seen until `write`.

    Snapshots are stored at once, in short steps. Nothing shows a snapshot that no case refers to.
    """

    def __init__(self, workspace_id: UUID, assistant_id: UUID) -> None:
        self._workspace_id, self._assistant_id = workspace_id, assistant_id
        self._statements: list[Statement] = []
        self._resets = False

    def create(self, cases: Sequence[Case], managed_by: Manager = "service") -> list[UUID]:
        rows = [{"id": new_id(), **columns} for columns in self._columns(cases)]
        self._statements += inserts(
            TestCase,
            self._workspace_id,
            rows,
            assistant_id=self._assistant_id,
            managed_by=managed_by,
        )
        return [row["id"] for row in rows]

    def rewrite(
        self, actor: Actor, slug: str, edits: Sequence[tuple[TestCase, Case]], **shared: Any
    ) -> None:
        """Gives stored cases new text. A case whose content changes goes back to `idle`."""
        # Names may be swapped among the cases, so each first gives up its own.
        renamed = [old.id for old, new in edits if old.name != new.name]
        self._update([{"id": case_id, "name": f"\n{case_id}"} for case_id in renamed])
        now, by_columns = timezone.now(), defaultdict(list)
        for (old, new), columns in zip(edits, self._columns([n for _, n in edits]), strict=True):
            # A column that was read and has not changed is left out, which spares its indexes.
            known = vars(old)
            wanted = columns | shared
            row = {k: value for k, value in wanted.items() if k not in known or known[k] != value}
            if old.hash != new.hash:
                self._resets, row["last_spec_hash"] = True, _TO_RESET
            by_columns[tuple(row)].append({"id": old.id, "edited_at": now, **row})
        for rows in by_columns.values():
            self._update(rows)
        changed = [new.name for _, new in edits]
        self._statements += audit.statements(actor, "case.changed", changed, assistant=slug)

    def assign(self, ids: Sequence[UUID], **values: Any) -> None:
        self._update([{"id": case_id, **values} for case_id in ids])

    def archive(self, actor: Actor, slug: str, names: Mapping[UUID, str]) -> None:
        self.assign(list(names), archived=True)
        self._statements += audit.statements(actor, "case.archived", names.values(), assistant=slug)

    def restore(self, actor: Actor, slug: str, names: Mapping[UUID, str]) -> None:
        self.assign(list(names), archived=False)
        self._statements += audit.statements(actor, "case.restored", names.values(), assistant=slug)

    def write(self) -> None:
        """Write the changes.

        The caller holds the lock, and has checked that what it read is unchanged.
        """
        execute(self._statements)
        if self._resets:
            cases = TestCase.objects.of(self._workspace_id).filter(assistant=self._assistant_id)
            make_idle(cases.filter(last_spec_hash=_TO_RESET))

    def _update(self, rows: Sequence[dict[str, Any]]) -> None:
        self._statements += updates(TestCase, self._workspace_id, rows)

    def _columns(self, cases: Sequence[Case]) -> list[dict[str, Any]]:
        steps, rows = Steps(self._workspace_id), []
        for some in chunks(cases, ROWS_PER_STEP):
            own = [_own_columns(case) for case in some]
            with steps.locked():
                snapshots = store_snapshots(self._workspace_id, some)
            rows += [row | {"snapshot_id": snapshots[row["hash"]]} for row in own]
        return rows


def make_idle(cases: QuerySet[TestCase], **others: Any) -> None:
    cases.update(
        last_run_status="idle",
        last_result_id=None,
        last_run_id=None,
        last_spec_hash="",
        unproved=False,
        cleared_at_id=Coalesce("last_result_id", "cleared_at_id"),
        **others,
    )


def cases_state(assistant: Assistant) -> object:
    """Return a value that changes whenever one of the assistant's cases is added, edited or
    removed.
    """
    cases = cases_of(assistant)
    select, parameters = cases.values(
        "id", "edited_at", "archived", "managed_by"
    ).query.sql_with_params()
    # The database joins the rows into one text, which is far quicker than reading each of them.
    join = "group_concat" if connection.vendor == "sqlite" else "string_agg"
    row = "CAST(id AS text) || edited_at || archived || managed_by"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {join}({row}, '') FROM ({select}) AS cases", parameters)
        return cursor.fetchone()


def _own_columns(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "previous_names": case.previous_names,
        "tags": case.tags,
        "hash": case.hash,
        "test_type": case.test_type,
        "repeats": case.repeats,
        "opening": case.opening[:_OPENING_LENGTH],
        "tag_list": word_list(case.tags),
        "tools_named": word_list(tools_named(case)),
    }
