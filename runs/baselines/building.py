"""Builds baselines from runs, accepts a variant, and shows where runs have left them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from pydantic import Field

from assistants.drafts import editing
from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine import limits
from engine.baselines import CaseBaseline, Reason, Sample, accepted, built, tokens_of
from engine.errors import Invalid
from engine.hashing import content_hash
from engine.log import Spend
from engine.paths import Mode, StepChange
from engine.schema.base import Strict
from engine.steps import Logged
from engine.wording import counted
from runs.baselines.store import baselines_of, write_baselines
from runs.models import Result, Run, SuiteRun
from runs.reading import runs_of_results, summaries
from testcases.finding import active_cases, cases_by_id
from testcases.models import CaseSnapshot
from workspaces import audit
from workspaces.actors import Actor
from workspaces.bulk import chunks

_PLAYED_OUT = ("completed", "turn_limit", "gave_up")
_CASES_AT_ONCE = 40  # Their windows fill one query.


class Rebuild(Strict):
    min_runs: int = Field(3, ge=1, le=limits.BASELINE_WINDOW)
    suite_run: UUID | None = None
    """Use only this suite run's runs."""


class Acceptance(Strict):
    run: UUID
    reason: Reason


class Skipped(Logged):
    name: str
    reason: str


class Rebuilt(Logged):
    updated: list[str]
    unchanged: list[str]
    skipped: list[Skipped]
    """Cases with too few runs. They keep the baseline that they had."""


class Accepted(Logged):
    name: str
    baseline: CaseBaseline


class Departure(Logged):
    """A path that a case's newest runs took, and that its baseline has not seen."""

    name: str
    run: UUID
    runs: int
    steps: list[StepChange]
    """From the nearest variant."""


class Departures(Logged):
    compared: int
    """Cases that have both a baseline and a run to hold against it."""
    departures: list[Departure]
    without_baseline: list[str]


def rebuild(actor: Actor, assistant: Assistant, request: Rebuild) -> Rebuilt:
    """Each case's baseline from its newest sound runs, on the Spec that it last ran on."""
    samples: dict[str, list[Sample]] = {}
    windows = _windows(assistant, request.suite_run)
    for name, runs in _summaries(assistant, windows):
        samples[name] = [_sample(summary) for _, summary in runs if _is_sound(summary)]
    report = Rebuilt(updated=[], unchanged=[], skipped=[])
    with editing(assistant):
        baselines = baselines_of(assistant)
        for name, sound in sorted(samples.items()):
            if len(sound) < request.min_runs:
                had = counted(len(sound), "run")
                reason = f"It has {had} whose other checks passed, and needs {request.min_runs}."
                report.skipped.append(Skipped(name=name, reason=reason))
                continue
            fresh = built(sound, baselines.get(name))
            (report.unchanged if fresh == baselines.get(name) else report.updated).append(name)
            baselines[name] = fresh
        if report.updated:
            write_baselines(assistant, baselines)
            audit.record(actor, "baselines.rebuilt", assistant.slug, cases=len(report.updated))
    return report


def accept(actor: Actor, assistant: Assistant, acceptance: Acceptance) -> Accepted:
    workspace_id = assistant.workspace_id
    runs = Run.objects.by_id(workspace_id, [acceptance.run])
    run = runs.filter(assistant=assistant, source="test").first()
    if run is None:
        raise Invalid.at("run", "This assistant has no such test run.", "does_not_exist")
    summary = summaries(workspace_id, [run.id]).get(run.id)
    if summary is None or run.ending in ("error", "budget", "cancelled"):
        raise Invalid.at("run", "This run was not played to its end, so it has no path to accept.")
    if len(summary["path"]) > limits.PATH_STEPS:
        raise Invalid.at("run", f"A baseline's path has {limits.PATH_STEPS:,} steps at most.")
    with editing(assistant):
        stored = cases_by_id(assistant, filter(None, [run.test_case_id])).first()
        name, baselines = stored.name if stored else run.case_name, baselines_of(assistant)
        if name not in baselines:
            message = f'"{name}" has no baseline to add to. Build one with an update first.'
            raise Invalid.at("run", message, "no_baseline")
        baselines[name] = accepted(baselines[name], _sample(summary), acceptance.reason)
        write_baselines(assistant, baselines)
        detail = {"assistant": assistant.slug, "run": run.id, "reason": acceptance.reason}
        audit.record(actor, "baseline.accepted", name, **detail)
    return Accepted(name=name, baseline=baselines[name])


def departures(
    assistant: Assistant, *, suite_run: UUID | None = None, mode: Mode = "exact"
) -> Departures:
    """Of each case's newest result, whether or not the case has a `baseline` evaluation."""
    baselines = baselines_of(assistant)
    newest = {name: window[:1] for name, window in _windows(assistant, suite_run).items()}
    found = Departures(
        compared=0, departures=[], without_baseline=sorted(newest - baselines.keys())
    )
    held = {name: newest[name] for name in sorted(newest.keys() & baselines.keys())}
    for name, runs in _summaries(assistant, held):
        by_path = defaultdict(list)
        for run_id, summary in runs:
            if summary["ending"] not in ("error", "budget", "cancelled"):
                by_path[tuple(summary["path"])].append(run_id)
        found.compared += bool(by_path)
        found.departures += (
            Departure(
                name=name, run=ids[0], runs=len(ids), steps=baselines[name].nearest(path, mode)
            )
            for path, ids in by_path.items()
            if not baselines[name].matching(path, mode)
        )
    return found


def _windows(assistant: Assistant, suite_id: UUID | None) -> dict[str, list[UUID]]:
    """By case name, newest first: the results that were played just as its newest one was."""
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
    columns = ("id", "test_case_id", "case_name", "spec_hash", "snapshot_id")
    for result_id, case_id, name, spec, case in results.order_by("-id").values_list(*columns):
        if case_id is None or case_id in names:
            name = names.get(case_id, name)
            window = windows.setdefault(name, [])
            last_spec, last_case = newest.setdefault(name, (spec, case))
            if (
                len(window) < limits.BASELINE_WINDOW
                and (spec == last_spec or spec_of(spec) == spec_of(last_spec))
                and (case == last_case or case_of(case) == case_of(last_case))
            ):
                window.append(result_id)
    return windows


def _as_played(body: dict[str, Any]) -> str:
    """A hash of a Spec or a Case that adding a baseline check, or repeats, leaves as it is."""
    checks = [check for check in body.get("evaluations", []) if check["type"] != "baseline"]
    return content_hash(body | {"evaluations": checks, "repeats": 1, "min_pass_rate": 1})


def _summaries(
    assistant: Assistant, windows: dict[str, list[UUID]]
) -> Iterator[tuple[str, Sequence[tuple[UUID, dict[str, Any]]]]]:
    """For each case, the newest runs of those results, each with its summary."""
    workspace_id = assistant.workspace_id
    for names in chunks(list(windows), _CASES_AT_ONCE):
        owners = {result_id: name for name in names for result_id in windows[name]}
        runs: dict[str, list[UUID]] = {name: [] for name in names}
        for run_id, result_id in runs_of_results(workspace_id, list(owners)):
            if len(runs[owners[result_id]]) < limits.BASELINE_WINDOW:
                runs[owners[result_id]].append(run_id)
        logged = summaries(workspace_id, [run_id for ids in runs.values() for run_id in ids])
        for name, ids in runs.items():
            yield name, [(run_id, logged[run_id]) for run_id in ids if run_id in logged]


def _is_sound(summary: dict[str, Any]) -> bool:
    """Whether the run passed, or would have but for its baseline."""
    unmet = {each["type"] for each in summary["evaluations"] if each["outcome"] != "passed"}
    only_baseline = unmet == {"baseline"} and summary["ending"] in _PLAYED_OUT
    fits = len(summary["path"]) <= limits.PATH_STEPS
    return fits and (summary["status"] == "passed" or only_baseline)


def _sample(summary: dict[str, Any]) -> Sample:
    spend = summary["usage"]["by_role"].get("assistant")
    tokens = tokens_of(Spend.model_validate(spend)) if spend else None
    return Sample(summary["path"], summary["timing"]["assistant_ms"], tokens)
