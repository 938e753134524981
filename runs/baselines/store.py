"""Stores an assistant's baselines, and reads and writes the file that goes to git."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from assistants.drafts import editing
from assistants.models import Assistant
from engine.verdicts.baselines import BaselineFile, CaseBaseline
from runs.models import Baseline
from testcases.finding import active_cases
from testcases.writing import cases_state
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import chunks, execute, inserts
from workspaces.db.locks import prepare_then_write
from workspaces.ids import new_id

T = TypeVar("T")


def stored_baselines(assistant: Assistant) -> dict[str, Baseline]:
    """Return the baselines by the name that each one's case has now."""
    rows = list(Baseline.objects.of(assistant.workspace_id).filter(assistant=assistant))
    if not rows:
        return {}
    by_case, by_name = {r.test_case_id: r for r in rows}, {r.case_name: r for r in rows}
    cases = list(active_cases(assistant).values_list("id", "name", "previous_names"))
    found = {name: by_case[case_id] for case_id, name, _ in cases if case_id in by_case}
    for row in found.values():
        del by_name[row.case_name]
    taken = {name for _, name, _ in cases}
    for _, name, previous_names in cases:
        for known in (name, *(old for old in previous_names if old not in taken)):
            if name not in found and known in by_name:
                found[name] = by_name.pop(known)
    return by_name | found


def baselines_of(assistant: Assistant) -> dict[str, CaseBaseline]:
    stored = stored_baselines(assistant)
    return {name: CaseBaseline.model_validate(stored[name].entry) for name in sorted(stored)}


def baseline_file(assistant: Assistant) -> BaselineFile:
    """Build the file. It is sorted and holds no time or id, so equal baselines give equal files."""
    return BaselineFile(assistant=assistant.slug, cases=baselines_of(assistant))


def load_file(actor: Actor, assistant: Assistant, file: BaselineFile) -> BaselineFile:
    """Replace all the assistant's baselines with those in the file."""

    def replace(baselines: dict[str, CaseBaseline]) -> bool:
        differs = baselines != file.cases
        baselines.clear()
        baselines.update(file.cases)
        return differs

    def record(differs: bool) -> None:
        if differs:
            audit.record(actor, "baselines.loaded", assistant.slug, cases=len(file.cases))

    change_baselines(assistant, replace, record)
    return baseline_file(assistant)


def change_baselines(
    assistant: Assistant,
    change: Callable[[dict[str, CaseBaseline]], T],
    record: Callable[[T], None],
) -> T:
    """Let `change` edit the baselines outside the lock, then store them and call `record`."""
    workspace_id = assistant.workspace_id
    # A row is replaced and never edited, so the ids tell of every change.
    ids = Baseline.objects.of(workspace_id).filter(assistant=assistant).values_list("id")

    def prepare() -> Callable[[], T]:
        before = baselines_of(assistant)
        outcome = change(after := dict(before))
        store = _prepared(assistant, after) if after != before else lambda: None

        def write() -> T:
            with editing(assistant):
                store()
                record(outcome)
            return outcome

        return write

    return prepare_then_write(
        workspace_id, lambda: (cases_state(assistant), set(ids.all())), prepare
    )


def write_baselines(assistant: Assistant, baselines: Mapping[str, CaseBaseline]) -> None:
    """Make these the assistant's baselines. The caller holds the lock."""
    _prepared(assistant, baselines)()


def _prepared(assistant: Assistant, baselines: Mapping[str, CaseBaseline]) -> Callable[[], None]:
    ids = dict(active_cases(assistant).values_list("name", "id"))
    wanted = {name: (ids.get(name), each.dump()) for name, each in baselines.items()}
    outdated = []
    for row in Baseline.objects.of(assistant.workspace_id).filter(assistant=assistant):
        if wanted.get(row.case_name) == (row.test_case_id, row.entry):
            del wanted[row.case_name]
        else:
            outdated.append(row.id)
    rows = [
        {"id": new_id(), "case_name": name, "test_case_id": case_id, "entry": entry}
        for name, (case_id, entry) in wanted.items()
    ]
    statements = inserts(Baseline, assistant.workspace_id, rows, assistant=assistant)

    def write() -> None:
        for some in chunks(outdated):
            Baseline.objects.by_id(assistant.workspace_id, some).delete()
        execute(statements)

    return write
