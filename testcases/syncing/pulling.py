"""Works out what a suite file must take from the server, and what it must keep."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.schema.spec import Spec
from testcases.syncing.comparing import (
    Change,
    Pair,
    SuiteFile,
    differing,
    in_conflict,
    pair_cases,
    stored_data,
)
from testcases.syncing.memory import (
    ABSENT,
    DRAFT,
    SyncRecord,
    encoded,
    load_sync_records,
    store_sync_records,
    sync_state,
)
from workspaces.actors import Actor
from workspaces.db.locks import prepare_then_write
from workspaces.errors import Conflict


class FileChange(Change):
    place: int | None = None
    """The case's index in the `tests` that were sent."""
    was: dict[str, Any] | None = None
    """What the file holds, in the same form as `now`: without defaults."""
    now: dict[str, Any] | None = None
    """What the file should hold."""


class Pulled(BaseModel):
    hash: str
    changes: list[FileChange]


def pull(actor: Actor, assistant: Assistant, file: SuiteFile, *, dry_run: bool = False) -> Pulled:
    """Work out the changes for the caller's `file`.

    Its unpushed edits are listed as `kept`, unless the pull is forced.
    """
    spec = file.checked_spec(assistant.workspace_id)

    def prepare() -> Callable[[], Pulled]:
        vars(assistant).update(vars(Assistant.objects.find(actor.workspace, id=assistant.id)))
        marks = load_sync_records(assistant)
        changes = _draft_changes(assistant, spec, marks.setdefault(DRAFT, SyncRecord()), file.force)
        changes += _case_changes(
            assistant, pair_cases(assistant, file.tests or [], marks), file.force
        )
        if (subjects := in_conflict(changes)) and not (file.force or dry_run):
            raise Conflict(
                f"Nothing was pulled. The file and the server each have edits to {subjects}. "
                "Commit yours, take the server's with --force, and compare; or keep yours with "
                "`greenroom push --force`.",
                "edited_on_both_sides",
            )
        pulled = Pulled(hash=assistant.draft_hash, changes=changes)
        memory = encoded(marks)

        def write() -> Pulled:
            # Recording a pull lets a later push overwrite what was pulled, so a read-only key must
            # not record one.
            if "write" in actor.scopes and not dry_run:
                store_sync_records(assistant, memory)
            return pulled

        return write

    state = partial(sync_state, assistant.workspace_id, assistant.slug)
    return prepare_then_write(assistant.workspace_id, state, prepare)


def _draft_changes(
    assistant: Assistant, spec: Spec | None, sync_record: SyncRecord, force: bool
) -> list[FileChange]:
    in_file, change = spec.hash if spec else ABSENT, None
    if in_file != assistant.draft_hash:
        was, now = spec.dump() if spec else None, draft_of(assistant).dump()
        change = FileChange(name=None, action="updated" if spec else "added", was=was, now=now)
        _decide(change, sync_record, in_file, assistant.draft_hash, force)
    sync_record.note_pull(assistant.draft_hash, None)
    return [change] if change else []


def _case_changes(assistant: Assistant, pairs: Sequence[Pair], force: bool) -> list[FileChange]:
    data = stored_data(assistant, (pair for pair in pairs if pair.in_file != pair.on_server))
    changes = []
    for pair in pairs:
        case, stored = pair.case, pair.stored if pair.on_server else None
        if pair.in_file != pair.on_server:
            change = FileChange(
                name=stored.name if stored else case and case.name,
                action="removed" if not stored else "updated" if case else "added",
                previous_name=case.name if case and stored and case.name != stored.name else None,
                place=pair.place,
                was=case.dump() if case else None,
                now=data[stored.id] if stored else None,
            )
            # Even force leaves a case alone that the server has never had.
            is_known = bool(stored or pair.sync_record.states)
            _decide(change, pair.sync_record, pair.in_file, pair.on_server, force and is_known)
            changes.append(change)
        pair.sync_record.note_pull(pair.on_server, stored.name if stored else None)
    return changes


def _decide(
    change: FileChange, sync_record: SyncRecord, in_file: str, stored: str, force: bool
) -> None:
    if change.was and change.now:
        change.fields = differing(change.now, change.was)
    if in_file == ABSENT or in_file in sync_record.states:
        return
    if not sync_record.is_current(stored):
        change.conflict = "Edited in the file too."
    elif not force:
        change.action, change.previous_name, change.was, change.now = "kept", None, None, None
