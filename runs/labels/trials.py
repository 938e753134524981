"""Tries another rubric, threshold or judge model on labelled conversations, and adopts it.

A trial's runs are previews: they are queued and paid for like any run, and are no evidence.
"""

from collections.abc import Sequence
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import draft_of, editing, save_draft
from assistants.models import Assistant
from assistants.snapshots import load_spec, store_spec
from assistants.versions import SpecVersion
from engine.errors import Invalid
from engine.grading.checks.base import Check
from engine.grading.checks.scored import Threshold
from engine.schema.base import Label, Strict, Text
from engine.schema.case import Case
from engine.schema.spec import Spec
from runs.labels.agreement import Figures, Sample, figures, labels_by_judge
from runs.labels.judged import case_of_run, judge_key, judge_of, outcome_at
from runs.labels.labelling import labels_of
from runs.models import CheckLabel, JudgeTrial, Run
from runs.models.results import PREVIEW
from runs.queue.enqueue import Entry, Queue
from runs.reading import summaries
from runs.regrading.sources import Source, StoredRun
from testcases.editing import update_case
from testcases.finding import active_cases, case_of
from testcases.snapshots import store_snapshots
from workspaces.actors import Actor
from workspaces.errors import Conflict

LABELS_TRIED = 200


class TrialRequest(Strict):
    check: Label
    """This is a check's `key` in the agreement, or its `name` if no other has it."""
    rubric: Text | None = None
    threshold: Threshold | None = None
    provider: Label | None = None
    model: Label | None = None


class TrialRow(BaseModel):
    run: UUID
    label: str
    before: str
    after: str
    """This is `passed`, `failed`, `errored` or `running`."""
    reason: str


class TrialReport(BaseModel):
    id: UUID
    status: Literal["running", "finished"]
    changes: dict[str, Any]
    before: Figures
    after: Figures
    """Both sides count only the conversations on which the trial has a verdict."""
    errored: int
    skipped: int
    """This many labels were left out: those past the limit, and production or bench turns."""
    rows: list[TrialRow]


def start_trial(assistant: Assistant, request: TrialRequest) -> JudgeTrial:
    """Start a trial. Another threshold alone is applied to the stored scores, with no call."""
    key, labels = _labels_for(assistant, request.check)
    changes = request.model_dump(exclude={"check"}, exclude_none=True)
    if not changes:
        raise Invalid.at("rubric", "Give another rubric, threshold or judge model.", "required")
    if request.rubric is not None:
        if labels[0].definition["type"] != "judge":
            raise Invalid.at("rubric", "A grounded check has no rubric.")
        if not request.rubric.strip():
            raise Invalid.at("rubric", "The rubric is empty.")
    with editing(assistant):
        runs: dict[str, str | None] = {str(label.id): None for label in labels[-LABELS_TRIED:]}
        if set(changes) != {"threshold"}:
            runs = dict(_queue(assistant, labels, changes))
        if not runs:
            raise Invalid.at("check", "On production and bench turns, try only a threshold.")
        return JudgeTrial.objects.create(
            workspace_id=assistant.workspace_id,
            assistant=assistant,
            judge_key=key,
            changes=changes,
            runs=runs,
            skipped=len(labels) - len(runs),
        )


def report_of(trial: JudgeTrial) -> TrialReport:
    ids = [UUID(id) for id in trial.runs.values() if id]
    runs = Run.objects.by_id(trial.workspace_id, ids).in_bulk()
    logged = summaries(trial.workspace_id, ids)
    rows = []
    for label in CheckLabel.objects.by_id(trial.workspace_id, map(UUID, trial.runs)).order_by("id"):
        if run_id := trial.runs[str(label.id)]:
            after, reason = _outcome(runs[UUID(run_id)], logged.get(UUID(run_id), {}))
        else:
            after = outcome_at(trial.changes["threshold"], label.score, label.definition)
            reason = f"The stored score is {label.score:g}."
        before = label.judge_outcome
        rows.append(
            TrialRow(
                run=label.run_id, label=label.outcome, before=before, after=after, reason=reason
            )
        )
    decided = [row for row in rows if row.after in ("passed", "failed")]
    return TrialReport(
        id=trial.id,
        status="running" if any(row.after == "running" for row in rows) else "finished",
        changes=trial.changes,
        before=figures([Sample(row.run, row.label, row.before) for row in decided]),
        after=figures([Sample(row.run, row.label, row.after) for row in decided]),
        errored=sum(row.after == "errored" for row in rows),
        skipped=trial.skipped,
        rows=rows,
    )


def adopt(actor: Actor, trial: JudgeTrial) -> int:
    """Write the trial's changes to the draft and the active cases, and count the checks changed."""
    assistant, found = trial.assistant, 0
    report = report_of(trial)
    if report.status == "running":
        raise Conflict("The trial is still running.")
    if not report.after.labelled:
        raise Conflict("The trial has no verdict, so nothing shows that the change works.")
    with editing(assistant):
        draft = draft_of(assistant)

        def rewritten(checks: Sequence[Check]) -> list[dict[str, Any]]:
            nonlocal found
            new = []
            for definition in (check.dump() for check in checks):
                is_tried = judge_key(definition, judge_of(draft)) == trial.judge_key
                found += is_tried
                new.append(_changed(definition, trial.changes) if is_tried else definition)
            return new

        for stored in list(active_cases(assistant).select_related("snapshot")):
            checks = case_of(stored).evaluations
            if (new := rewritten(checks)) != [check.dump() for check in checks]:
                update_case(actor, stored, {"evaluations": new})
        data = draft.dump() | {"evaluations": rewritten(draft.evaluations)}
        if not found:
            raise Conflict("Neither the draft nor an active case has the judge that was tried.")
        save_draft(actor, assistant, _with_model(data, trial.changes))
    return found


def _labels_for(assistant: Assistant, check: str) -> tuple[str, list[CheckLabel]]:
    groups = labels_by_judge(assistant)
    named = set(labels_of(assistant).filter(name=check).values_list("judge_key", flat=True))
    keys = [key for key in groups if key.startswith(check) and len(check) >= 8] or list(named)
    if len(keys) != 1:
        problem = "Several judges have this name. Give a key." if keys else "It has no labels."
        raise Invalid.at("check", problem)
    return keys[0], groups[keys[0]]


def _changed(definition: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return definition | {key: changes[key] for key in ("rubric", "threshold") if key in changes}


def _with_model(spec: dict[str, Any], changes: dict[str, Any]) -> Spec:
    model = {key: changes[key] for key in ("provider", "model") if key in changes}
    return Spec.parse(spec | {"judge": spec.get("judge", {}) | model})


def _queue(
    assistant: Assistant, labels: Sequence[CheckLabel], changes: dict[str, Any]
) -> dict[str, str]:
    """Queue a grading of each test conversation by the changed check and no other."""
    workspace_id, queued = assistant.workspace_id, dict[str, str]()
    queues: dict[str, Queue] = {}
    for label in reversed(labels):
        run = Run.objects.find(workspace_id, "result__snapshot", id=label.run_id)
        if run.result is None or (played := case_of_run(run)) is None:
            continue
        if run.spec_hash not in queues:
            data = load_spec(workspace_id, run.spec_hash).dump() | {"evaluations": []}
            spec = _with_model(data, changes)
            target = SpecVersion(spec, store_spec(workspace_id, spec))
            queues[run.spec_hash] = Queue(assistant, target, purpose=PREVIEW)
        case = Case.parse(played.dump() | {"evaluations": [_changed(label.definition, changes)]})
        source = Source(run.result.played_in or run.result.id, [StoredRun(run.id, label.played_id)])
        snapshot_id = store_snapshots(workspace_id, [case])[case.hash]
        queue = queues[run.spec_hash]
        prepared = queue.prepare([Entry(case, case.hash, snapshot_id, source=source)])
        queue.write(prepared)
        queued[str(label.id)] = str(prepared.results[0].run_id)
        if len(queued) == LABELS_TRIED:
            break
    return queued


def _outcome(run: Run, summary: dict[str, Any]) -> tuple[str, str]:
    if not run.finished_at:
        return "running", ""
    for result in summary.get("evaluations", ()):
        if result["type"] != "expect":
            return result["outcome"], result["what_happened"]
    return "errored", run.reason
