"""Changes the draft as an experiment suggests, when a person asks for that."""

from typing import Any

from assistants.drafts import draft_of, save_draft
from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine.errors import Invalid, did_you_mean
from engine.experiments.edits import Edit, SpecChange
from engine.hashing import content_hash
from engine.schema.spec import Spec
from experiments.models import Experiment
from workspaces.actors import Actor
from workspaces.errors import Conflict


def adopt_variant(actor: Actor, experiment: Experiment, name: str) -> Assistant:
    """Put a matrix variant's keys into the draft, and keep the rest of the draft as it is."""
    variants = {each["name"]: each["spec"] for each in experiment.setup.get("variants", ())}
    if name not in variants:
        message = f"The experiment has no such variant.{did_you_mean(name, variants)}"
        raise Invalid.at("variant", message)
    assistant = experiment.assistant
    draft = draft_of(assistant).dump()
    if lost := [key for key in variants[name] if _was_edited(experiment, draft, key)]:
        message = f"The draft's {' and '.join(lost)} changed after this matrix started."
        advice = "The variant would replace that edit. Run the matrix again, or edit the draft."
        raise Conflict(f"{message} {advice}", "draft_changed")
    spec = Spec.parse(draft | variants[name])
    return save_draft(actor, assistant, spec, based_on=assistant.draft_hash)


def _was_edited(experiment: Experiment, draft: dict[str, Any], key: str) -> bool:
    """Say whether the draft holds a value that it lacked at the start, and that was not played."""
    if (content_hash(draft[key]) if key in draft else None) == experiment.setup["draft"].get(key):
        return False
    base = load_spec(experiment.workspace_id, experiment.spec_hash).dump()
    played = [Spec.parse(base | each["spec"]).dump() for each in experiment.setup["variants"]]
    return all(spec.get(key) != draft.get(key) for spec in (base, *played))


def undo_edit(actor: Actor, experiment: Experiment, case: str, place: int) -> Assistant:
    """Take one blamed edit out of the draft, and keep all other edits since the version."""
    blamed = {each["name"]: each["edits"] for each in experiment.result.get("cases", ())}
    if not 0 <= place < len(blamed.get(case, ())):
        raise Invalid.at("edit", "The experiment blames no such edit for that case.")
    assistant, edit = experiment.assistant, Edit(**blamed[case][place])
    version = load_spec(experiment.workspace_id, experiment.setup["against_hash"])
    change = SpecChange(version, draft_of(assistant))
    if edit not in change.edits:
        raise Conflict("The draft no longer has this edit.", "edit_gone")
    others = set(range(len(change.edits))) - {change.edits.index(edit)}
    return save_draft(actor, assistant, change.with_edits(others), based_on=assistant.draft_hash)
