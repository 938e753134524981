"""Measures how well each judge agrees with people's labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.verdicts.statistics import interval
from engine.wording import counted
from runs.labels.judged import JUDGED_TYPES, judge_key, judge_of, judged_checks, outcome_at
from runs.labels.labelling import labels_of
from runs.models import CheckLabel, Run
from runs.reading import summaries
from testcases.finding import active_cases
from workspaces.db.bulk import chunks

ENOUGH_LABELS = 20
ENOUGH_OF_EACH = 5
# A judge is lenient if it passed at least this many, and this share, of what people failed.
_LENIENT_COUNT, _LENIENT_SHARE = 2, 0.2


class Sample(NamedTuple):
    run: UUID
    person: str
    judge: str


class Figures(BaseModel):
    labelled: int
    labelled_failed: int
    agreement: float | None
    interval: tuple[float, float] | None
    """This holds the true agreement with 95% confidence."""
    kappa: float | None
    """Cohen's kappa. It is null if both sides always gave one and the same answer."""
    false_passes: int
    """The judge passed this many that people failed."""
    false_failures: int
    false_pass_runs: list[UUID]
    false_failure_runs: list[UUID]
    warning: str | None
    """This is set if there are too few labels to trust the figures."""


class CheckAgreement(Figures):
    key: str
    """This names the rubric, threshold and judge model, for a trial."""
    name: str
    type: str
    rubric: str | None
    threshold: float
    provider: str | None
    model: str | None


class Agreement(Figures):
    checks: list[CheckAgreement]


def figures(samples: Sequence[Sample]) -> Figures:
    total = len(samples)
    lenient = [s.run for s in samples if (s.person, s.judge) == ("failed", "passed")]
    harsh = [s.run for s in samples if (s.person, s.judge) == ("passed", "failed")]
    agreed = total - len(lenient) - len(harsh)
    failed = sum(s.person == "failed" for s in samples)
    judge_failed = sum(s.judge == "failed" for s in samples)
    chance = failed * judge_failed + (total - failed) * (total - judge_failed)
    is_enough = total >= ENOUGH_LABELS and min(failed, total - failed) >= ENOUGH_OF_EACH
    warning = (
        f"Too few labels to trust these figures: {counted(total, 'label')}, {failed:,} failed. "
        f"Give at least {ENOUGH_LABELS}, with {ENOUGH_OF_EACH} passed and {ENOUGH_OF_EACH} failed."
    )
    return Figures(
        labelled=total,
        labelled_failed=failed,
        agreement=agreed / total if total else None,
        interval=interval(agreed, total) if total else None,
        kappa=(agreed * total - chance) / (total**2 - chance) if total**2 != chance else None,
        false_passes=len(lenient),
        false_failures=len(harsh),
        false_pass_runs=lenient,
        false_failure_runs=harsh,
        warning=None if is_enough else warning,
    )


def labels_by_judge(assistant: Assistant) -> dict[str, list[CheckLabel]]:
    """Group the labels by judge. Of several on one conversation, only the newest counts."""
    groups: dict[str, dict[Any, CheckLabel]] = defaultdict(dict)
    for label in labels_of(assistant).order_by("labelled_at", "id"):
        groups[label.judge_key][label.played_id, label.definition.get("reference")] = label
    return {key: list(group.values()) for key, group in groups.items()}


def agreement_of(assistant: Assistant) -> Agreement:
    groups = labels_by_judge(assistant)
    labels = sorted((each for group in groups.values() for each in group), key=_labelled_at)
    checks = [_of_check(key, group) for key, group in groups.items()]
    return Agreement(**dict(figures(_samples(_once_each(assistant, labels)))), checks=checks)


def lenient_judges(assistant: Assistant) -> list[CheckAgreement]:
    """List the judges of the draft and its active cases that often pass what people failed.

    Stored scores are read at today's threshold, so that moving it cannot hide a lenient judge.
    """
    failed = labels_of(assistant).filter(outcome="failed")
    if failed.count() < _LENIENT_COUNT:
        return []
    by_scorer: dict[str, dict[Any, CheckLabel]] = defaultdict(dict)
    for label in labels_of(assistant).order_by("labelled_at", "id"):
        scorer = _scorer_key(label.definition, label.judge)
        by_scorer[scorer][label.played_id, label.definition.get("reference")] = label
    draft = draft_of(assistant)
    judge, found = judge_of(draft), []
    used = {judge_key(each, judge): each for each in _definitions(assistant, draft)}
    for key, definition in used.items():
        if labels := list(by_scorer[_scorer_key(definition, judge)].values()):
            threshold = definition.get("threshold", 0.7)
            samples = [
                Sample(each.run_id, each.outcome, outcome_at(threshold, each.score, definition))
                for each in labels
            ]
            today = dict(figures(samples)) | {"threshold": threshold}
            found.append(_of_check(key, labels).model_copy(update=today))
    return [
        each
        for each in found
        if each.false_passes >= max(_LENIENT_COUNT, _LENIENT_SHARE * each.labelled_failed)
    ]


def _definitions(assistant: Assistant, draft: Spec) -> list[dict[str, Any]]:
    checks = list(draft.evaluations)
    for body in active_cases(assistant).values_list("snapshot__body", flat=True):
        if any(each["type"] in JUDGED_TYPES for each in body.get("evaluations", ())):
            checks += Case.model_validate({"name": "case", **body}).evaluations
    return [check.dump() for check in checks if check.type in JUDGED_TYPES]


def _scorer_key(definition: dict[str, Any], judge: dict[str, Any]) -> str:
    return judge_key({k: v for k, v in definition.items() if k != "threshold"}, judge)


def _once_each(assistant: Assistant, labels: Sequence[CheckLabel]) -> list[CheckLabel]:
    """Keep one label for each check of the grading of a conversation that was labelled last."""
    last = {label.played_id: label.run_id for label in labels}
    regraded = {last[each.played_id] for each in labels if each.run_id != last[each.played_id]}
    names: dict[UUID, dict[str, str]] = {}
    for ids in chunks(list(regraded)):
        logged = summaries(assistant.workspace_id, ids)
        for run in Run.objects.by_id(assistant.workspace_id, ids).select_related(
            "result__snapshot"
        ):
            checks = judged_checks(run, logged.get(run.id, {}))
            names[run.id] = {each.key: each.name for each in checks}
    once = {}
    for label in labels:
        name: str | None = label.name
        if label.run_id != last[label.played_id]:
            current = names.get(last[label.played_id], {})
            name = current.get(label.judge_key, name if name in current.values() else None)
        if name:
            once[label.played_id, name] = label
    return list(once.values())


def _labelled_at(label: CheckLabel) -> float:
    return label.labelled_at.timestamp()


def _samples(labels: Iterable[CheckLabel]) -> list[Sample]:
    return [Sample(label.run_id, label.outcome, label.judge_outcome) for label in labels]


def _of_check(key: str, labels: Sequence[CheckLabel]) -> CheckAgreement:
    last = labels[-1]
    return CheckAgreement(
        **dict(figures(_samples(labels))),
        key=key,
        name=last.name,
        type=last.definition["type"],
        rubric=last.definition.get("rubric"),
        threshold=last.definition.get("threshold", 0.7),
        provider=last.judge["provider"],
        model=last.judge["model"],
    )
