"""Finds the runs that baselines are built from and compared with."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine import limits
from engine.errors import Invalid
from engine.hashing import content_hash
from runs.models import Result, Run, SuiteRun
from runs.reading import runs_of_results, summaries
from testcases.finding import active_cases, cases_by_id
from testcases.models import CaseSnapshot
from workspaces.db.bulk import chunks

CUT_OFF = ("error", "budget", "cancelled")
_CASES_AT_ONCE = 40  # The results of this many cases fill one query.


def played_run(assistant: Assistant, run_id: UUID) -> tuple[str, dict[str, Any]]:
    """Return the name that a test run's case has now, and the run's summary."""
    runs = Run.objects.by_id(assistant.workspace_id, [run_id])
    run = runs.filter(assistant=assistant, source="test").first()
    if run is None:
        raise Invalid.at("run", "This assistant has no such test run.", "does_not_exist")
    summary = _summaries(assistant.workspace_id, [run.id]).get(run.id)
    if summary is None or run.ending in CUT_OFF:
        raise Invalid.at("run", "This run was not played to its end, so it has no whole path.")
    stored = cases_by_id(assistant, filter(None, [run.test_case_id])).first()
    return stored.name if stored else run.case_name, summary


def windows_of(assistant: Assistant, suite_id: UUID | None) -> dict[str, list[UUID]]:
    """Map each case's name to the results on the same content as its newest, newest first.

    Conversations that were graded more than once are listed once, as they were last graded.
    """
    workspace_id = assistant.workspace_id
    results = Result.objects.of(workspace_id).filter(
        assistant=assistant, purpose="ordinary", status__in=["passed", "failed", "errored"]
    )
    if suite_id:
        if not SuiteRun.objects.by_id(workspace_id, [suite_id]).filter(assistant=assistant):
            raise Invalid.at("suite_run", "This assistant has no such suite run.", "does_not_exist")
        results = results.filter(suite_run=suite_id)
    spec_of = cache(lambda spec_hash: _as_played(load_spec(workspace_id, spec_hash).dump()))
    case_of = cache(
        lambda id: _as_played(CaseSnapshot.objects.by_id(workspace_id, [id]).get().body)
    )

    names = dict(active_cases(assistant).values_list("id", "name"))
    windows: dict[str, list[UUID]] = {name: [] for name in ([] if suite_id else names.values())}
    newest: dict[str, tuple[str, UUID]] = {}
    columns = ("id", "played_in", "test_case_id", "case_name", "spec_hash", "snapshot_id")
    rows, listed = results.order_by("-id").values_list(*columns), set()
    for result_id, played_in, case_id, name, spec, case in rows:
        if case_id is None or case_id in names:
            name = names.get(case_id, name)
            window = windows.setdefault(name, [])
            last_spec, last_case = newest.setdefault(name, (spec, case))
            if (
                len(window) < limits.BASELINE_WINDOW
                and (played_in or result_id) not in listed
                and (spec == last_spec or spec_of(spec) == spec_of(last_spec))
                and (case == last_case or case_of(case) == case_of(last_case))
            ):
                window.append(result_id)
                listed.add(played_in or result_id)
    return windows


def _as_played(body: dict[str, Any]) -> str:
    """Hash a Spec or a Case, ignoring its baseline checks and its repeats."""
    checks = [check for check in body.get("evaluations", []) if check["type"] != "baseline"]
    return content_hash(body | {"evaluations": checks, "repeats": 1, "min_pass_rate": 1})


def runs_in(
    assistant: Assistant, windows: dict[str, list[UUID]]
) -> Iterator[tuple[str, Sequence[tuple[UUID, dict[str, Any]]]]]:
    """Yield each case's name with the newest runs of its results, and their summaries."""
    workspace_id = assistant.workspace_id
    for names in chunks(list(windows), _CASES_AT_ONCE):
        owners = {result_id: name for name in names for result_id in windows[name]}
        runs: dict[str, list[UUID]] = {name: [] for name in names}
        for run_id, result_id in runs_of_results(workspace_id, list(owners)):
            if len(runs[owners[result_id]]) < limits.BASELINE_WINDOW:
                runs[owners[result_id]].append(run_id)
        logged = _summaries(workspace_id, [run_id for ids in runs.values() for run_id in ids])
        for name, ids in runs.items():
            yield name, [(run_id, logged[run_id]) for run_id in ids if run_id in logged]


def _summaries(workspace_id: UUID, run_ids: Sequence[UUID]) -> dict[UUID, dict[str, Any]]:
    """Read runs' summaries. A run that only graded again gets the usage of the one that played."""
    logged = summaries(workspace_id, run_ids)
    regraded = Run.objects.by_id(workspace_id, logged).exclude(regraded_from=None)
    originals = {id: first for id, first in regraded.values_list("id", "regraded_from") if first}
    played = summaries(workspace_id, originals.values())
    for run_id, original in originals.items():
        logged[run_id]["usage"] = played[original]["usage"]
    return logged
