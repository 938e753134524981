"""Gathers each result's warnings as its runs end, so that no report has to read their logs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import Count, QuerySet

from assistants.models import Assistant
from engine.wording import clip
from runs.models import Result, SuiteRun
from runs.models.results import LISTED_PURPOSES
from runs.models.warnings import ResultWarnings
from runs.results.totals import EndedRun
from workspaces.db.bulk import chunks, insert_rows, update_rows

_KEPT = 20
_CHARACTERS = 500


def add_warnings(workspace_id: UUID, test_runs: Sequence[EndedRun]) -> None:
    """Store the runs' warnings. Call it under the workspace's lock, before the runs are counted."""
    found: dict[UUID, list[str]] = defaultdict(list)
    first_runs: dict[UUID, UUID] = {}
    for run in test_runs:
        for warning in run.log.all_warnings:
            found[run.result_id].append(clip(warning, _CHARACTERS))
            first_runs.setdefault(run.result_id, run.run_id)
    if not found:
        return
    stored = warnings_of(workspace_id, found)
    results = Result.objects.by_id(workspace_id, found).filter(
        purpose__in=LISTED_PURPOSES, status="running"
    )
    new, grown, links = [], [], []
    for row in results.values(
        "id", "assistant_id", "suite_run_id", "spec_hash", "failed", "errored"
    ):
        id = row["id"]
        texts = list(dict.fromkeys([*stored.get(id, ()), *found[id]]))[:_KEPT]
        if id in stored:
            grown.append({"id": id, "texts": texts})
            continue
        owners = {key: value for key, value in row.items() if key not in ("failed", "errored")}
        new.append(owners | {"texts": texts})
        if not row["failed"] and not row["errored"]:
            links.append({"id": id, "run_id": first_runs[id]})
    insert_rows(ResultWarnings, workspace_id, new)
    update_rows(ResultWarnings, workspace_id, grown)
    update_rows(Result, workspace_id, links)


def warnings_of(workspace_id: UUID, result_ids: Iterable[UUID]) -> dict[UUID, list[str]]:
    """Map each result that has warnings to their texts."""
    return dict(ResultWarnings.objects.by_id(workspace_id, result_ids).values_list("id", "texts"))


def warned_in(suite: SuiteRun) -> QuerySet[ResultWarnings]:
    return ResultWarnings.objects.of(suite.workspace_id).filter(suite_run=suite)


def warned_on(assistant: Assistant) -> QuerySet[ResultWarnings]:
    return ResultWarnings.objects.of(assistant.workspace_id).filter(assistant=assistant)


def warned_counts(workspace_id: UUID, suites: Sequence[SuiteRun]) -> dict[UUID | None, int]:
    """Count the cases that have warnings in each suite run."""
    rows = ResultWarnings.objects.of(workspace_id).filter(suite_run__in=suites)
    return dict(rows.values_list("suite_run_id").annotate(Count("id")))


def warnings_by_case(suite: SuiteRun) -> dict[str, list[str]]:
    texts = dict(warned_in(suite).values_list("id", "texts"))
    results = (Result.objects.by_id(suite.workspace_id, ids) for ids in chunks(list(texts)))
    return {name: texts[id] for some in results for id, name in some.values_list("id", "case_name")}
