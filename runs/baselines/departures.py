"""Finds the runs whose path is not in their case's baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from assistants.models import Assistant
from assistants.versions import target_of
from engine.errors import Invalid
from engine.grading.checks.baseline import shape_for
from engine.logs.paths import Mode, StepChange
from engine.logs.steps import Logged
from runs.baselines.history import CUT_OFF, played_run, runs_in, windows_of
from runs.baselines.store import baselines_of


class Departure(Logged):
    """Describes a path that a case's newest runs took, and that its baseline has not seen."""

    name: str
    run: UUID
    runs: int
    steps: list[StepChange]
    """These steps differ from the baseline's nearest variant."""


class Departures(Logged):
    compared: int
    """This counts the cases that have both a baseline and a run to compare with it."""
    departures: list[Departure]
    without_baseline: list[str]


def departures(
    assistant: Assistant,
    *,
    suite_run: UUID | None = None,
    run: UUID | None = None,
    mode: Mode = "exact",
) -> Departures:
    """Compare one run, or each case's newest result, with the baselines. No check is needed."""
    played: Iterable[tuple[str, Sequence[tuple[UUID, dict[str, Any]]]]]
    if run and suite_run:
        raise Invalid.at("run", "Give either a run or a suite run.")
    if run:
        name, summary = played_run(assistant, run)
        played = [(name, [(run, summary)])]
    else:
        windows = windows_of(assistant, suite_run)
        played = runs_in(assistant, {name: windows[name][:1] for name in sorted(windows)})

    baselines = baselines_of(assistant)
    shape = shape_for(mode, target_of(assistant, "draft").spec)
    found = Departures(compared=0, departures=[], without_baseline=[])
    for name, runs in played:
        if name not in baselines:
            found.without_baseline.append(name)
            continue
        by_path = defaultdict(list)
        for run_id, summary in runs:
            if summary["ending"] not in CUT_OFF:
                by_path[tuple(summary["path"])].append(run_id)
        found.compared += bool(by_path)
        found.departures += (
            Departure(
                name=name, run=ids[0], runs=len(ids), steps=baselines[name].nearest(path, shape)
            )
            for path, ids in by_path.items()
            if not baselines[name].matching(path, shape)
        )
    return found
