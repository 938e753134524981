"""Starts a suite run, or one case."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from uuid import UUID

from assistants.drafts import draft_of, editing
from assistants.models import Assistant
from assistants.parameters import require_numbers
from assistants.snapshots import store_spec, with_documents_read
from assistants.versions import SpecVersion, target_of
from engine.errors import Invalid
from engine.verdicts.baselines import BaselineFile
from runs.models import Run, SuiteRun
from runs.models.results import VARIANT
from runs.queue.enqueue import Entry, Queue, stored_entries
from runs.regrading.sources import CaseToRun, find_sources
from runs.results.ordering import ordered_id
from runs.results.totals import conclude, save_progress
from runs.suites.inline import check_inline
from runs.suites.selection import Selection, SuiteRequest, select_cases
from testcases.finding import active_cases
from testcases.models import TestCase
from testcases.snapshots import check_cases, store_snapshots
from workspaces.actors import Actor
from workspaces.db.bulk import chunks
from workspaces.db.locks import ROWS_PER_STEP, Steps, locked
from workspaces.errors import Conflict

# The first step is small, so that workers can start while the rest is written.
_FIRST_STEP = 200


def start_suite_run(
    actor: Actor,
    assistant: Assistant,
    request: SuiteRequest,
    *,
    suite_id: UUID | None = None,
    precondition: Callable[[], None] = lambda: None,
    for_gate: bool = False,
    purpose: str = "ordinary",
) -> SuiteRun:
    """Start a suite run. Given the `suite_id` of one that exists, return it and start nothing.

    `precondition` is called under the lock just before the suite run is created, and may raise.
    """
    workspace_id = assistant.workspace_id
    suite = SuiteRun(workspace_id=workspace_id, assistant=assistant, for_gate=for_gate)
    suite.id = suite_id or ordered_id(workspace_id)
    stored = SuiteRun.objects.by_id(workspace_id, [suite.id])
    if suite_id and stored.exists():
        return stored.get()
    selection, target = plan_suite_run(actor, suite, request)
    suite.is_variant = purpose == VARIANT
    queue = Queue(assistant, target, suite, purpose)

    with editing(assistant):
        if stored.exists():
            return stored.get()
        precondition()
        suite.save(force_insert=True)
    still_filling, total = stored.filter(phase="filling"), 0
    steps = Steps(workspace_id)
    selected = _with_baselines(_entries(assistant, selection, steps), request.baselines)
    if request.regrade:
        selected = _with_sources(assistant, target, selected, request.repeats)
    for entries in _by_runs(selected, request.repeats):
        runs = queue.prepare(entries, repeats=request.repeats)
        with steps.locked():
            if not still_filling.exists():
                return stored.get()  # It was cancelled meanwhile.
            queue.write(runs)
        total += len(entries)
    with locked(workspace_id):
        # Cases may have been deleted since they were selected.
        if still_filling.update(total=total):
            queue.open()
            if not total:
                conclude(stored.get(), "errored", "Its cases were deleted before they could run.")
            else:
                save_progress(stored.get())  # Every run may have ended already.
    return stored.get()


def check_request(actor: Actor, assistant: Assistant, request: SuiteRequest) -> None:
    """Refuse inline cases or an inline Spec that the actor may not play."""
    try:
        check_cases(assistant.workspace_id, request.tests or [])
    except Invalid as error:
        raise error.under("tests") from None
    check_inline(actor, assistant, request)


def plan_suite_run(
    actor: Actor, suite: SuiteRun, request: SuiteRequest
) -> tuple[Selection, SpecVersion]:
    """Work out what a suite run will play, and fill in its row without saving it."""
    assistant = suite.assistant
    check_request(actor, assistant, request)
    selection = select_cases(assistant, request)
    target = requested_spec(assistant, request)
    suite.spec_hash, suite.version_number = target.hash, target.number
    suite.author, suite.inline, suite.total = actor.name, request.inline, len(selection)
    suite.partial = suite.total < active_cases(assistant).count()
    suite.against_version = _against(assistant, request)
    return selection, target


def start_case(stored: TestCase, *, run_id: UUID | None = None) -> Run:
    """Run one case on the draft, and return the first of its repeats."""
    assistant, run_id = stored.assistant, run_id or ordered_id(stored.workspace_id)
    run = Run.objects.by_id(stored.workspace_id, [run_id])
    with editing(assistant):
        if not run.exists():
            if TestCase.objects.find(stored.workspace_id, id=stored.id).archived:
                raise Conflict("This case is archived. Restore it to run it.", "archived")
            queue = Queue(assistant, target_of(assistant, "draft"))
            queue.add(stored_entries(assistant, [stored.id]), run_id=run_id)
            queue.open()
        return run.get()


def requested_spec(assistant: Assistant, request: SuiteRequest) -> SpecVersion:
    if request.spec is None:
        return target_of(assistant, request.version)
    try:
        require_numbers(draft_of(assistant), request.spec)
        spec = with_documents_read(assistant.workspace_id, request.spec)
    except Invalid as error:
        raise error.under("spec") from None
    return SpecVersion(spec, store_spec(assistant.workspace_id, spec))


def _against(assistant: Assistant, request: SuiteRequest) -> int | None:
    if request.against == "published":
        return assistant.published_version
    if request.against is None:
        return None
    return target_of(assistant, request.against, "against").number


def selected_entries(
    assistant: Assistant, selection: Selection, baselines: BaselineFile | None
) -> list[Entry]:
    """Read the selected cases, and store the snapshots of the inline ones."""
    entries = _entries(assistant, selection, Steps(assistant.workspace_id))
    return list(_with_baselines(entries, baselines))


def _entries(assistant: Assistant, selection: Selection, steps: Steps) -> Iterator[Entry]:
    for cases in chunks(selection.inline, _FIRST_STEP):
        hashes = [case.hash for case in cases]
        with steps.locked():
            snapshots = store_snapshots(assistant.workspace_id, cases)
        yield from (Entry(c, h, snapshots[h]) for c, h in zip(cases, hashes, strict=True))
    for ids in chunks(selection.stored, _FIRST_STEP):
        yield from stored_entries(assistant, ids)


def _by_runs(entries: Iterable[Entry], repeats: int | None) -> Iterator[list[Entry]]:
    """Groups the entries into steps by their number of runs, since a case may have many."""
    step: list[Entry] = []
    room = _FIRST_STEP
    for entry in entries:
        step.append(entry)
        room -= entry.run_count(repeats)
        if room <= 0:
            yield step
            step, room = [], ROWS_PER_STEP
    if step:
        yield step


def _with_baselines(entries: Iterator[Entry], file: BaselineFile | None) -> Iterator[Entry]:
    if file is None:
        return entries
    return (
        replace(entry, baseline=file.entry_for(entry.case.name, *entry.case.previous_names))
        for entry in entries
    )


def _with_sources(
    assistant: Assistant, target: SpecVersion, entries: Iterator[Entry], repeats: int | None
) -> Iterator[Entry]:
    """Give each case that can be graded again its stored conversations."""
    while some := list(islice(entries, _FIRST_STEP)):
        cases = [CaseToRun(each.case, each.hash, each.test_case_id, each.baseline) for each in some]
        sources = find_sources(assistant, target, cases, repeats)
        yield from (replace(each, source=sources.get(each.case.name)) for each in some)
