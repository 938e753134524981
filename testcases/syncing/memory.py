"""Records what suite files have held.

The server keeps this, since a CI job's fresh checkout has no history.
"""

from dataclasses import dataclass, field
from uuid import UUID

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from assistants.models import Assistant
from engine.hashing import content_hash
from engine.schema.case import Case
from testcases.models import SyncMemory, TestCase
from testcases.writing import cases_state

DRAFT = "draft"
ABSENT = ""
"""The state of a case that is archived, deleted or not in the file."""

_STATES_KEPT = 20


def state_of(case: Case | TestCase | None) -> str:
    if case is None or (isinstance(case, TestCase) and case.archived):
        return ABSENT
    return content_hash([case.hash, case.name, case.previous_names, case.tags])[:16]


@dataclass
class SyncRecord:
    """Records the states in which suite files have held the draft or one case."""

    states: list[str] = field(default_factory=list)
    """The states that a file has held, with the newest last."""
    names: list[str] = field(default_factory=list)
    """The names by which a file may refer to the case, even after it was renamed."""
    pulled: bool = False
    """True if the newest state was pulled and has not been pushed back yet."""

    def is_current(self, stored: str) -> bool:
        """Tell whether the stored state is the one that was last pushed or pulled."""
        return stored == (self.states[-1] if self.states else ABSENT)

    def would_lose(self, stored: str, in_file: str) -> bool:
        """Tell whether a push would undo an edit that this file has never held."""
        is_old_checkout = self.pulled and in_file in self.states
        return stored != in_file and (is_old_checkout or not self.is_current(stored))

    def note_push(self, state: str, name: str | None) -> None:
        self._add(state)
        self.names, self.pulled = [name] if name else self.names, False

    def note_pull(self, state: str, name: str | None) -> None:
        if not self.is_current(state):
            self._add(state)
            self.pulled = True
        if name and name not in self.names:
            self.names = [*self.names, name][-_STATES_KEPT:]

    def _add(self, state: str) -> None:
        self.states = [*(old for old in self.states if old != state), state][-_STATES_KEPT:]


def load_sync_records(assistant: Assistant) -> dict[str, SyncRecord]:
    """Load the assistant's sync records, keyed by `DRAFT` or by a case's id."""
    row = SyncMemory.objects.of(assistant.workspace_id).filter(assistant=assistant).first()
    return {
        key: SyncRecord(**sync_record) for key, sync_record in (row.marks if row else {}).items()
    }


def sync_state(workspace_id: UUID, slug: str) -> object:
    """Return a value that changes whenever anything that a push or a pull reads changes."""
    assistant = Assistant.objects.of(workspace_id).filter(slug=slug).first()
    if assistant is None:
        return None
    memory = SyncMemory.objects.of(workspace_id).filter(assistant=assistant)
    unparsed = memory.values_list(Cast("marks", TextField()), flat=True).first()
    return assistant.id, assistant.draft_hash, cases_state(assistant), unparsed


def encoded(marks: dict[str, SyncRecord]) -> bytes:
    return orjson.dumps(
        {key: vars(sync_record) for key, sync_record in marks.items() if sync_record.states}
    )


def store_sync_records(assistant: Assistant, marks: bytes) -> None:
    """Store sync records that `encoded` has prepared. The caller holds the workspace's lock."""
    workspace_id = assistant.workspace_id
    if not SyncMemory.objects.of(workspace_id).filter(assistant=assistant).update(marks=marks):
        SyncMemory.objects.create(workspace_id=workspace_id, assistant=assistant, marks=marks)
