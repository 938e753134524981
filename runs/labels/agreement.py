"""Measures how well each judge agrees with people's labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.schema.case import Case
from engine.verdicts.statistics import interval
from engine.wording import counted
from runs.labels.judged import JUDGED_TYPES, judge_key, judge_of
from runs.labels.labelling import labels_of
from runs.models import CheckLabel
from testcases.finding import active_cases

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
    once = {(label.played_id, label.name): label for label in labels}
    checks = [_of_check(key, group) for key, group in groups.items()]
    return Agreement(**dict(figures(_samples(once.values()))), checks=checks)


def lenient_judges(assistant: Assistant) -> list[CheckAgreement]:
    """List the judges of the draft and its active cases that often pass what people failed."""
    lenient = [
        each
        for each in agreement_of(assistant).checks
        if each.false_passes >= max(_LENIENT_COUNT, _LENIENT_SHARE * each.labelled_failed)
    ]
    if not lenient:
        return []
    draft = draft_of(assistant)
    checks = list(draft.evaluations)
    for body in active_cases(assistant).values_list("snapshot__body", flat=True):
        if any(each["type"] in JUDGED_TYPES for each in body.get("evaluations", ())):
            checks += Case.model_validate({"name": "case", **body}).evaluations
    used = {judge_key(check.dump(), judge_of(draft)) for check in checks}
    return [each for each in lenient if each.key in used]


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
