"""Previews the case that a turn would become, with its warnings, and saves it."""

from itertools import count
from typing import Any, Literal

from django.utils.text import Truncator
from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.snapshots import load_spec
from assistants.versions import versions_of
from engine.errors import Invalid, Problem
from engine.linting.problems import case_problems
from engine.play.needs import ModelUse, models_used
from engine.schema.case import Case
from engine.schema.content import text_of
from engine.wording import listing
from runs.models import Run
from runs.save_as_test.made_up import use_made_up_values
from runs.save_as_test.recordings import recording_of
from runs.save_as_test.requests import Saving
from runs.save_as_test.stored_text import StoredText, stored_text
from testcases.editing import create_case
from testcases.finding import active_cases
from testcases.models import TestCase
from testcases.recorded.bugs import PASSES_ON_THE_BUG, passes_on_the_bug, require_checks
from testcases.recorded.proposals import propose
from testcases.recorded.recording import Recording

PlayedOn = Literal["published", "older_version", "draft", "older_draft", "own_app"]

_NAME_WORDS, _NAME_LENGTH = 8, 80
_PLAYED_ON: dict[PlayedOn, str] = {
    "published": "The turn ran on the published version.",
    "older_version": "The turn ran on an older version than the published one.",
    "draft": "The turn ran on the draft, which is not published yet.",
    "older_draft": "The turn ran on an earlier draft, which was never published.",
    "own_app": "The turn ran in your own app. The case runs on the draft.",
}


class Preview(BaseModel):
    stored_text: list[StoredText]
    """This lists what the case would store of a model's words and of production data."""
    case: dict[str, Any]
    """This is the proposed case. To change it, send it back as `case`."""
    offline: bool
    model_calls: list[ModelUse]
    played_on: PlayedOn
    notes: list[str]
    """These sentences explain `offline`, `model_calls` and `played_on`."""
    made_up_for: list[str]
    """These guards redacted text. Give each a value in `made_up`, or it is not tested."""
    warnings: list[str]
    problems: list[Problem]
    """This lists what the case names that the draft lacks."""


def preview(run: Run, saving: Saving) -> Preview:
    """Describe the case as it would run on the draft, which decides what it calls and lacks."""
    assistant = Assistant.objects.find(run.workspace_id, id=run.assistant_id)
    case, recording = _case(assistant, run, saving)
    draft, played_on = draft_of(assistant), _played_on(assistant, run)
    uses = models_used(draft, case)
    calls = f"calls {listing(list(map(str, uses)))}" if uses else "runs offline: it calls no model"
    notes = [f"The case {calls}.", _PLAYED_ON[played_on]]
    if run.spec_hash != assistant.draft_hash and played_on != "own_app":
        notes.append("Cases run on the draft, which differs from what this turn ran on.")
    if saving.went_wrong and passes_on_the_bug(draft, case, recording):
        recording.warnings.append(PASSES_ON_THE_BUG)
    return Preview(
        stored_text=stored_text(case, recording, in_production=run.source in ("api", "trace")),
        case=case.dump(),
        offline=not uses,
        model_calls=uses,
        played_on=played_on,
        notes=notes,
        made_up_for=recording.made_up_for,
        warnings=recording.warnings,
        problems=case_problems(draft, case),
    )


def save(run: Run, saving: Saving) -> TestCase:
    assistant = Assistant.objects.find(run.workspace_id, id=run.assistant_id)
    case, recording = _case(assistant, run, saving)
    if saving.went_wrong:
        draft = draft_of(assistant)
        require_checks(draft, case, recording)
        # The Spec's evaluations apply to every case, and may be what caught the bug.
        is_caught = bool(draft.evaluations) and run.status == "failed"
        if not is_caught and passes_on_the_bug(draft, case, recording):
            raise Invalid.at("expect", PASSES_ON_THE_BUG)
    return create_case(assistant, case)


def _case(assistant: Assistant, run: Run, saving: Saving) -> tuple[Case, Recording]:
    recording = recording_of(run, saving)
    # No Spec played a trace, so its case is made for the one that will.
    spec_hash = assistant.draft_hash if recording.is_from_outside else run.spec_hash
    spec = load_spec(run.workspace_id, spec_hash)
    use_made_up_values(spec, recording, saving.made_up)
    proposed = propose(spec, recording, saving)
    data = proposed if saving.case is None else saving.case
    try:
        # The name comes from the case as it was edited, so that no removed word returns in it.
        case = Case.parse({"name": "saved turn"} | data)
    except Invalid as error:
        raise error.under("case") from None
    name = saving.name or (case.name if "name" in data else _free_name(assistant, case))
    return case.model_copy(update={"name": name}), recording


def _free_name(assistant: Assistant, case: Case) -> str:
    said = next((text_of(message.said) for _, message in reversed(case.asked)), "")
    words = "".join(c if c.isprintable() else " " for c in said[:1000]).split()[:_NAME_WORDS]
    name = Truncator(" ".join(words)).chars(_NAME_LENGTH) or case.name
    taken = set(
        active_cases(assistant).filter(name__startswith=name).values_list("name", flat=True)
    )
    names = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def _played_on(assistant: Assistant, run: Run) -> PlayedOn:
    if run.source == "trace":
        return "own_app"
    numbers = versions_of(assistant).filter(hash=run.spec_hash).values_list("number", flat=True)
    if numbers:
        return "published" if assistant.published_version in numbers else "older_version"
    return "draft" if run.spec_hash == assistant.draft_hash else "older_draft"
