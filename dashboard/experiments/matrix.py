"""Lays out the experiment `matrix`: its variants' figures, and each case on each variant."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Count, QuerySet, Sum

from assistants.drafts import draft_of
from assistants.snapshots import load_spec
from dashboard.access import PageRequest
from dashboard.editing.changes import Change, changes
from dashboard.experiments.plot import Measured, plot_of
from dashboard.paging import paged
from engine.schema.spec import Spec
from engine.wording import counted
from experiments.kinds.matrix import MatrixResult, VariantResult
from experiments.models import Experiment
from runs.models import Result


@dataclass(frozen=True)
class Column:
    variant: VariantResult
    measured: Measured
    changes: list[Change]
    is_in_draft: bool


def summary(experiment: Experiment) -> str:
    result = MatrixResult.model_validate(experiment.result)
    names = ", ".join(variant.name for variant in result.variants)
    if not result.differences or experiment.status == "errored":
        return names
    found = sum(each.more_than_luck for each in result.differences)
    return f"{names}: {counted(found, 'difference') if found else 'no difference'} beyond luck"


def context(request: PageRequest, experiment: Experiment) -> dict[str, Any]:
    result = MatrixResult.model_validate(experiment.result)
    suites = [variant.suite_run for variant in result.variants]
    results = Result.objects.of(experiment.workspace_id).filter(suite_run__in=suites)
    columns = _columns(experiment, result, results)
    return _grid(request, suites, results) | {
        "columns": columns,
        "rated_cases": result.rated_cases,
        "plot": plot_of([column.measured for column in columns]),
        "findings": [each for each in result.differences if each.more_than_luck],
        "ties": [each for each in result.differences if not each.more_than_luck],
    }


def _columns(
    experiment: Experiment, result: MatrixResult, results: QuerySet[Result]
) -> list[Column]:
    # Errors are left out, since they would make a variant look cheap.
    ended = results.values_list("suite_run").annotate(Sum("passed"), Sum("failed"))
    runs = {suite: sum(counts) for suite, *counts in ended}
    base = load_spec(experiment.workspace_id, experiment.spec_hash).dump()
    draft, columns = draft_of(experiment.assistant).dump(), []
    for variant in result.variants:
        played = Spec.parse(base | variant.spec).dump()
        columns.append(
            Column(
                variant,
                Measured.of(variant, runs.get(variant.suite_run, 0)),
                changes(base, played),
                all(draft.get(key) == played.get(key) for key in variant.spec),
            )
        )
    return columns


def _grid(request: PageRequest, suites: list[UUID], results: QuerySet[Result]) -> dict[str, Any]:
    """Page through the cases. An error is no evidence, so it makes no case count as differing."""
    judged = results.filter(status__in=["passed", "failed"]).values("case_name")
    split = judged.annotate(verdicts=Count("status", distinct=True)).filter(verdicts__gt=1)
    cases = results.filter(suite_run=suites[0]).only("id", "case_name")
    differing = cases.filter(case_name__in=split.values("case_name"))
    only_differing = "differing" in request.GET
    found = paged(request, differing if only_differing else cases, oldest_first=True)
    names = [case.case_name for case in found.rows]
    shown = results.filter(case_name__in=names).defer("baseline")
    cells = {(cell.case_name, cell.suite_run_id): cell for cell in shown}
    return {
        "page": found,
        "rows": [(name, [cells.get((name, suite)) for suite in suites]) for name in names],
        "case_count": cases.count(),
        "differing_count": differing.count(),
        "only_differing": only_differing,
    }
