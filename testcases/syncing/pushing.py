"""Stores a suite file, all or nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import AssistantSettings, create_assistant, draft_of, save_draft
from assistants.models import Assistant
from assistants.parameters import require_numbers
from assistants.readiness import draft_problems
from assistants.snapshots import document_warnings
from assistants.versions import spec_diff
from engine.errors import Invalid, Problem
from engine.linting.problems import case_problems
from engine.schema.case import Case
from engine.schema.spec import Spec
from testcases.syncing.comparing import (
    Action,
    Change,
    Pair,
    SuiteFile,
    differing,
    in_conflict,
    pair_cases,
    stored_data,
)
from testcases.syncing.memory import (
    DRAFT,
    SyncRecord,
    encoded,
    load_sync_records,
    state_of,
    store_sync_records,
    sync_state,
)
from testcases.writing import CaseWrites
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import prepare_then_write
from workspaces.errors import Conflict
from workspaces.ids import new_id

_PROBLEMS_REPORTED = 50


class Pushed(BaseModel):
    hash: str
    """The draft's hash after the push."""
    changes: list[Change]
    diff: str
    """The changes to the draft, as a unified diff of YAML."""
    problems: list[Problem]
    """Faults that do not stop a push, but keep the gate shut."""
    warnings: list[str] = []
    """Each warning names an uploaded document that was read as Windows-1252."""


def push(actor: Actor, slug: str, file: SuiteFile, *, dry_run: bool = False) -> Pushed:
    """Store a suite file, and create the assistant if it is missing.

    A part that the file leaves out stays as it is.
    """
    spec = file.checked_spec(actor.workspace.id)
    warnings = document_warnings(actor.workspace.id, file.spec) if file.spec else []
    pushed = prepare_then_write(
        actor.workspace.id,
        partial(sync_state, actor.workspace.id, slug),
        partial(_prepare, actor, slug, file, spec, dry_run),
    )
    return pushed.model_copy(update={"warnings": [f"spec.{each}" for each in warnings]})


def _prepare(
    actor: Actor, slug: str, file: SuiteFile, spec: Spec | None, dry_run: bool
) -> Callable[[], Pushed]:
    """Do the slow work without the lock, and return a function that stores the whole
    file at once.
    """
    assistant = Assistant.objects.of(actor.workspace).filter(slug=slug).first()
    before = draft_of(assistant) if assistant else None
    if (after := spec or before) is None:
        raise Invalid.at("spec", f'There is no assistant "{slug}" yet, so give a spec.')
    require_numbers(before, after, under="spec")
    marks = load_sync_records(assistant) if assistant else {}
    draft_record = marks.setdefault(DRAFT, SyncRecord())
    pairs = [] if file.tests is None else pair_cases(assistant, file.tests, marks)
    pairs = [p for p in pairs if p.case or (p.stored and p.stored.managed_by == "file")]
    changes = _draft_changes(actor, assistant, after, draft_record)
    changes += _case_changes(assistant, pairs)
    settings = AssistantSettings.parse({"slug": slug, "draft": after})
    diff = spec_diff(before, after) if before and before.hash != after.hash else ""
    problems = _problems(actor.workspace.id, after, file.tests or [])
    pushed = Pushed(hash=after.hash, changes=changes, diff=diff, problems=problems)
    if dry_run:
        return lambda: pushed

    overwritten = _check_conflicts(changes, force=file.force)
    assistant_id = assistant.id if assistant else new_id()
    writes = CaseWrites(actor.workspace.id, assistant_id)
    _prepare_cases(actor, slug, writes, pairs, marks)
    if spec:
        draft_record.note_push(spec.hash, None)
    memory = encoded(marks)

    def write() -> Pushed:
        if overwritten:
            audit.record(actor, "push.forced", slug, overwrote=overwritten)
        stored = assistant or create_assistant(actor, settings, assistant_id=assistant_id)
        if spec:
            save_draft(actor, stored, spec)
        writes.write()
        store_sync_records(stored, memory)
        return pushed

    return write


def _draft_changes(
    actor: Actor, assistant: Assistant | None, spec: Spec, sync_record: SyncRecord
) -> list[Change]:
    if assistant is None:
        return [Change(name=None, action="created")]
    if assistant.draft_hash == spec.hash:
        return []
    change = Change(
        name=None, action="updated", fields=differing(spec.dump(), draft_of(assistant).dump())
    )
    is_own_first_draft = not sync_record.states and assistant.draft_author == actor.name
    if sync_record.would_lose(assistant.draft_hash, spec.hash) and not is_own_first_draft:
        when = f"{assistant.draft_edited_at:%Y-%m-%d %H:%M} UTC"
        change.conflict = f"Edited by {assistant.draft_author} at {when}."
    return [change]


def _case_changes(assistant: Assistant | None, pairs: Sequence[Pair]) -> list[Change]:
    changed = [pair for pair in pairs if pair.in_file != pair.on_server]
    data = stored_data(assistant, changed) if assistant else {}
    changes = []
    for pair in changed:
        case, stored = pair.case, pair.stored
        action, done = _action(pair)
        change = Change(name=case.name if case else stored and stored.name, action=action)
        if case and stored:
            change.fields = differing(case.dump(), data[stored.id])
            change.previous_name = stored.name if stored.name != case.name else None
        if pair.sync_record.would_lose(pair.on_server, pair.in_file):
            change.conflict = f"{done} outside this file."
        changes.append(change)
    return changes


def _action(pair: Pair) -> tuple[Action, str]:
    """Return what the push does to the case, and the word for the other person's change that it
    would undo.
    """
    if pair.stored is None:
        return "created", "Deleted"
    if pair.stored.archived:
        return "restored", "Archived"
    return (
        "updated" if pair.case else "archived",
        "Edited" if pair.sync_record.states else "Written",
    )


def _check_conflicts(changes: Sequence[Change], *, force: bool) -> str:
    """Refuse conflicts unless the push is forced, and return the names of what it overwrites."""
    if (subjects := in_conflict(changes)) and not force:
        raise Conflict(
            f"Nothing was pushed. That would overwrite newer edits to {subjects}. Run "
            "`greenroom pull` to bring them into the file, or overwrite them with --force.",
            "edited_elsewhere",
        )
    return subjects


def _prepare_cases(
    actor: Actor, slug: str, writes: CaseWrites, pairs: Sequence[Pair], marks: dict[str, SyncRecord]
) -> None:
    gone, edits, adopted, new = [], [], [], []
    for pair in pairs:
        case, stored = pair.case, pair.stored
        if stored is None:
            new += [case] if case else []
            pair.sync_record.states.clear()  # A deleted case is forgotten.
            continue
        pair.sync_record.note_push(pair.in_file, case.name if case else None)
        if case is None:
            gone.append(stored)
        elif pair.in_file != pair.on_server:
            edits.append((stored, case))
        elif stored.managed_by != "file":
            adopted.append(stored.id)
    # In this order, each step frees the names that the next may take.
    writes.archive(actor, slug, {stored.id: stored.name for stored in gone})
    writes.rewrite(actor, slug, edits, managed_by="file")
    writes.restore(actor, slug, {old.id: case.name for old, case in edits if old.archived})
    writes.assign(adopted, managed_by="file")
    ids = writes.create(new, managed_by="file")
    for case_id, case in zip(ids, new, strict=True):
        marks.setdefault(str(case_id), SyncRecord()).note_push(state_of(case), case.name)


def _problems(workspace_id: UUID, spec: Spec, cases: Sequence[Case]) -> list[Problem]:
    of_cases = (
        problem.under(f"tests.{place}")
        for place, case in enumerate(cases)
        for problem in case_problems(spec, case)
    )
    of_spec = (problem.under("spec") for problem in draft_problems(workspace_id, spec))
    return list(islice(chain(of_spec, of_cases), _PROBLEMS_REPORTED))
