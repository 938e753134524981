"""Groups the cases of the experiment `blame` by the edits that break them."""

from dataclasses import dataclass
from typing import Any

from assistants.drafts import draft_of
from assistants.snapshots import load_spec
from dashboard.access import PageRequest
from dashboard.editing.changes import Change, change_of
from engine.experiments.edits import MOVED, Edit, SpecChange
from engine.hashing import content_hash
from engine.wording import counted
from experiments.kinds.blame import BlamedCase, BlameResult
from experiments.models import Experiment

_ENTRIES = {"tools": "Tool", "knowledge": "Document", "guards": "Guard", "parameters": "Parameter"}


@dataclass(frozen=True)
class Cause:
    edits: list[tuple[Change, bool]]
    """Each edit comes with whether the draft still has it."""
    cases: list[BlamedCase]


def summary(experiment: Experiment) -> str:
    cases, version = experiment.result["cases"], experiment.result["against_version"]
    if cases:
        blamed = sum(bool(case["edits"]) for case in cases)
        failing = counted(len(cases), "failing case")
        return f"{blamed} of {failing} traced to an edit since version {version}"
    return "No case fails" if is_complete(experiment) else "No failing case so far"


def is_complete(experiment: Experiment) -> bool:
    return experiment.status == "finished" and not experiment.reason


def context(request: PageRequest, experiment: Experiment) -> dict[str, Any]:
    result = BlameResult.model_validate(experiment.result)
    version = load_spec(experiment.workspace_id, experiment.setup["against_hash"])
    in_draft = SpecChange(version, draft_of(experiment.assistant)).edits
    causes: dict[str, Cause] = {}
    for case in result.cases:
        if case.edits:
            key = content_hash([vars(edit) for edit in case.edits])
            if key not in causes:
                causes[key] = Cause([(_change(edit), edit in in_draft) for edit in case.edits], [])
            causes[key].cases.append(case)
    return {
        "result": result,
        "causes": sorted(causes.values(), key=lambda cause: -len(cause.cases)),
        "undecided": [case for case in result.cases if not case.edits],
        "is_complete": is_complete(experiment),
    }


def _change(edit: Edit) -> Change:
    if (edit.part, edit.name) == ("prompt", MOVED):
        return Change("Place in the prompt", edit.before, edit.after)
    label = edit.part.replace("_", " ").capitalize()
    if edit.name and edit.part == "model":
        label = f"{label}, and {edit.name}"
    elif edit.name:
        label = f"{_ENTRIES.get(edit.part, label)} “{edit.name}”"
    sides = [edit.before, edit.after]
    if edit.part == "knowledge" and edit.name:
        sides = [side and side.get("text", side) for side in sides]
    return change_of(label, *sides)
