"""Measures the gate and related requests as history grows: python -m bench.history [--hosted]

One suite run of 10,000 cases is really played. Earlier ones are copies of its rows in which one
case in 50 failed, and the product's own code adds each of them up.
"""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

import django

from bench.pages import CASES, SUITE_RUNS, copy_rows, shifted, starting_with
from bench.speed.rig import rig, store

SIZES = (2, SUITE_RUNS)
SAMPLES = 3
MOST_GROWTH = 1.5
# Below this, the system's count of CPU time is too coarse to compare.
_NOISE_MS = 30
_UNLUCKY = "substr(case_name, length(case_name) - 1) IN ('07', '57')"


def add_suite_run(suite_id: str, age: int) -> None:
    from runs.models import Result, Run, SuiteRun
    from runs.results import case_history, current
    from runs.results.rows import ResultRow

    head = shifted(suite_id, 4, -2 * age)[:4]
    changed = starting_with(head, ("id", "result_id", "run_id", "suite_run_id"))
    changed["status"] = f"CASE WHEN {_UNLUCKY} THEN 'failed' ELSE status END"
    changed["passed"] = f"CASE WHEN {_UNLUCKY} THEN 0 ELSE passed END"
    changed["failed"] = f"CASE WHEN {_UNLUCKY} THEN 1 ELSE failed END"
    played = (suite_id, shifted(suite_id, 4, 2))
    copy_rows(SuiteRun, played, starting_with(head, ["id"]))
    for model in (Result, Run):
        copy_rows(model, played, changed)
    suite = SuiteRun.everywhere.get(id=head + suite_id[4:])
    results = ResultRow.read(Result.objects.of(suite.workspace_id).filter(suite_run=suite))
    current.retire_older(suite.workspace_id, results)
    case_history.note_ended(suite.workspace_id, results)


def requests(team: Any) -> dict[str, Callable[[], Any]]:
    def call(method: str, path: str) -> Callable[[], Any]:
        return lambda: team.ok(method, f"assistants/bot/{path}", timeout=None)

    return {
        "gate": call("GET", "gate"),
        "gate/run": call("POST", "gate/run"),
        "publish": call("POST", "publish"),
        "estimate": call("POST", "suite-runs/estimate"),
        "flaky-cases": call("GET", "flaky-cases"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--cases", type=int, default=CASES)
    given = parser.parse_args()
    with rig(hosted=given.hosted) as ours:
        team = store(ours.team(), given.cases)
        suite = team.ok("POST", "assistants/bot/suite-runs", timeout=None)
        while suite["status"] == "running":
            suite = team.read(f"suite-runs/{suite['id']}", wait=60)

        os.environ.clear()
        os.environ.update(ours.env, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        from django.db import connection, transaction

        taken: dict[str, list[float]] = {label: [] for label in requests(team)}
        for before, size in zip((1, *SIZES), SIZES, strict=False):
            for age in range(before, size):
                with transaction.atomic():
                    add_suite_run(suite["id"], age)
            if connection.vendor == "postgresql":
                connection.cursor().execute("VACUUM ANALYZE")  # Autovacuum would have run by then.
            for label, request in requests(team).items():
                request()
                cpu = ours.cpu()
                for _ in range(SAMPLES):
                    request()
                taken[label].append(1000 * (ours.cpu() - cpu) / SAMPLES)

        print(f"{ours.shape}: mean CPU with {given.cases:,} cases")
        print(f"{'':14}" + "".join(f"{size * given.cases:>10,} runs" for size in SIZES))
        for label, times in taken.items():
            print(f"{label:14}" + "".join(f"{ms:12.0f} ms" for ms in times))
    if grown := [
        name for name, (few, many) in taken.items() if many > MOST_GROWTH * few + _NOISE_MS
    ]:
        sys.exit(f"These grow with history: {', '.join(grown)}")


if __name__ == "__main__":
    main()
