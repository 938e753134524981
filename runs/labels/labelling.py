"""Stores labels, and chooses what to label next. Nothing here changes a run or its verdict."""

import random
from collections.abc import Collection
from typing import Literal, cast
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from assistants.drafts import editing
from assistants.models import Assistant
from engine.logs.run_log import RunLog, Turn
from engine.logs.steps import GuardStep, ModelCall, Step
from engine.schema.base import Strict
from runs.labels.judged import JudgedCheck, judged_checks, question_key
from runs.models import CheckLabel, Run
from runs.reading import summaries
from runs.regrading.sources import with_logs
from workspaces.actors import Actor
from workspaces.db.bulk import chunks
from workspaces.errors import NotFound

RUNS_REVIEWED = 2_000


class NewLabel(Strict):
    outcome: Literal["passed", "failed"]
    note: str = Field("", max_length=2_000)


def labels_of(assistant: Assistant) -> QuerySet[CheckLabel]:
    return CheckLabel.objects.of(assistant.workspace_id).filter(assistant=assistant)


def labels_on(run: Run) -> QuerySet[CheckLabel]:
    return CheckLabel.objects.of(run.workspace_id).filter(run_id=run.id).order_by("id")


def judged_checks_of(run: Run) -> list[JudgedCheck]:
    return judged_checks(run, summaries(run.workspace_id, [run.id]).get(run.id, {}))


def set_label(actor: Actor, run: Run, name: str, label: NewLabel) -> CheckLabel:
    """Give a judged check a label, in place of any that it had."""
    judged = next((each for each in judged_checks_of(run) if each.name == name), None)
    if judged is None:
        raise NotFound("This run has no judge or grounded check of that name with a verdict.")
    with editing(run.assistant):
        stored, _ = labels_on(run).update_or_create(
            workspace_id=run.workspace_id,
            run_id=run.id,
            name=name,
            defaults={
                "assistant_id": run.assistant_id,
                "played_id": run.regraded_from or run.id,
                "judge_key": judged.key,
                "definition": judged.definition,
                "judge": judged.judge,
                "judge_outcome": judged.result.outcome,
                "score": cast(float, judged.result.score),  # A judged check always has one.
                "outcome": label.outcome,
                "note": label.note,
                "author": actor.name,
                "labelled_at": timezone.now(),
            },
        )
    return stored


def labelled_runs(assistant: Assistant) -> set[UUID]:
    """Return the runs that have a label, and those that played their conversations."""
    return {id for ids in labels_of(assistant).values_list("run_id", "played_id") for id in ids}


def next_to_review(assistant: Assistant, skipped: Collection[str] = ()) -> JudgedCheck | None:
    """Choose an unlabelled check of a recent run, whose `question` was not skipped.

    A coin decides between a pass and a failure, so that the order does not give the answer away.
    """
    workspace_id = assistant.workspace_id
    labelled = labels_of(assistant).values_list("played_id", "judge_key", "definition")
    done = {*skipped, *(question_key(*row) for row in labelled)}
    runs = Run.objects.of(workspace_id).filter(assistant=assistant).exclude(purpose="preview")
    recent = runs.exclude(finished_at=None).order_by("-id").values_list("id", flat=True)
    wanted, other = random.SystemRandom().choice(["passed", "failed"]), None
    for ids in chunks(list(recent[:RUNS_REVIEWED]), 100):
        logged = summaries(workspace_id, with_logs(workspace_id, ids))
        some = Run.objects.by_id(workspace_id, logged).select_related("result__snapshot")
        for run in some.order_by("-id"):
            for each in judged_checks(run, logged[run.id]):
                if each.question in done:
                    continue
                if each.result.outcome == wanted:
                    return each
                other = other or each
    return other


def turns_to_review(log: RunLog) -> list[Turn]:
    """Leave out the guards and their judge calls, which may answer the question that is asked."""
    return [
        turn.model_copy(update={"steps": [step for step in turn.steps if not _is_verdict(step)]})
        for turn in log.turns
    ]


def _is_verdict(step: Step) -> bool:
    return isinstance(step, GuardStep) or (isinstance(step, ModelCall) and step.role == "judge")
