"""How fast pages answer with 10,000 cases and 200,000 runs: python -m bench.pages [--hosted]

One suite run is really played. The other 19 are copies of its rows, dated earlier.
"""

import argparse
import os
import sys
import time
from datetime import timedelta
from statistics import median
from typing import Any
from uuid import UUID

import django

from bench.speed.rig import rig, single_turn, store
from tests.support.dashboard import Visitor

CASES = 10_000
SUITE_RUNS = 20
SAMPLES = 9
TARGET_MS = 200
_HOUR_MS = 3_600_000
_TAB = "/assistants/bot/tests"


def case(number: int) -> dict[str, Any]:
    """One in ten fails, and one in fifty errs, because the mock's model has no price."""
    data = single_turn(number) | {"tags": [f"topic-{number % 40}"]}
    if number % 10 == 3:
        data["evaluations"] = [{"type": "contains", "value": "a refund"}]
    if number % 50 == 7:
        data["evaluations"] = [{"type": "cost", "max": 1}]
    return data | ({"stubs": {"lookup": "found"}} if number % 20 == 0 else {})


def earlier(row: dict[str, Any], hours: int) -> dict[str, Any]:
    """An id starts with its time, so shifting every id keeps the rows' links."""
    links = ("id", "suite_run_id", "result_id", "run_id")
    return row | {
        **{k: UUID(int=row[k].int - (hours * _HOUR_MS << 80)) for k in links if row.get(k)},
        "created_at": row["created_at"] - timedelta(hours=hours),
    }


def copy_suite_run(suite_id: str) -> None:
    from django.db import connection, transaction

    from runs.models import Result, Run, SuiteRun, Transcript
    from workspaces.bulk import insert_rows

    suite = SuiteRun.everywhere.get(id=suite_id)
    runs = Run.everywhere.filter(suite_run=suite)
    for rows in (
        SuiteRun.everywhere.filter(id=suite_id),
        Result.everywhere.filter(suite_run=suite),
        runs,
        Transcript.everywhere.filter(id__in=runs.values("id")),
    ):
        played = list(rows.values())
        for hours in range(1, SUITE_RUNS):
            with transaction.atomic():
                insert_rows(rows.model, suite.workspace_id, [earlier(r, hours) for r in played])
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # As autovacuum would have, over 20 hours.


def pages(team: Any, suite: dict[str, Any]) -> dict[str, str]:
    last = team.read(f"suite-runs/{suite['id']}/results", status="failed")["results"][-1]
    oldest = UUID(int=UUID(last["run"]).int - ((SUITE_RUNS - 1) * _HOUR_MS << 80))
    return {
        "Tests tab": _TAB,
        "  a later page": f"{_TAB}?after={last['test_case']}",
        "  failed": f"{_TAB}?status=failed",
        "  errored": f"{_TAB}?status=errored",
        "  stale (none)": f"{_TAB}?status=stale",
        "  tag": f"{_TAB}?tag=topic-7",
        "  tool": f"{_TAB}?tool=lookup",
        "  search": f"{_TAB}?search=question+999",
        "  coverage line": f"{_TAB}/reach",
        "All runs": "/runs",
        "  the oldest": f"/runs?after={oldest}",
        "  assistant, errored": "/runs?assistant=bot&status=errored",
        "  tests, cancelled (none)": "/runs?source=test&status=cancelled",
        "  production, passed (none)": "/runs?assistant=bot&source=api&status=passed",
        "  other assistant, passed (none)": "/runs?assistant=other&source=test&status=passed",
        "  case": f"/runs?test_case={last['test_case']}",
        "  suite run, failed": f"/runs?suite_run={suite['id']}&status=failed",
        "Suite runs": "/assistants/bot/suite-runs",
        "Suite run": f"/suite-runs/{suite['id']}",
        "  errored cases": f"/suite-runs/{suite['id']}?status=errored",
        "Run": f"/runs/{last['run']}",
    }


def milliseconds(visitor: Visitor, path: str) -> float:
    start = time.perf_counter()
    visitor.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    with rig(hosted=parser.parse_args().hosted) as ours:
        team = store(ours.team(tools=[{"id": "lookup"}]), CASES, case)
        team.assistant("other")
        suite = team.ok("POST", "assistants/bot/suite-runs", timeout=None)
        while suite["status"] == "running":
            suite = team.read(f"suite-runs/{suite['id']}", wait=60)

        os.environ.clear()
        os.environ.update(ours.env, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        from runs.models import Run
        from workspaces.models import User

        copy_suite_run(suite["id"])
        print(f"{ours.shape}: {CASES:,} cases, {Run.everywhere.count():,} runs")
        print(f"{'':34}{'first':>10}{'median':>10}{'mean CPU':>10}")
        slow = []
        with Visitor(ours.server.url, User.objects.get()) as visitor:
            for label, path in pages(team, suite).items():
                first, cpu = milliseconds(visitor, path), ours.cpu()
                typical = median(milliseconds(visitor, path) for _ in range(SAMPLES))
                cpu = 1000 * (ours.cpu() - cpu) / SAMPLES
                print(f"{label:34}{first:7.0f} ms{typical:7.0f} ms{cpu:7.0f} ms")
                slow += [path] * (typical >= TARGET_MS)
    if slow:
        sys.exit(f"Over {TARGET_MS} ms: {', '.join(slow)}")


if __name__ == "__main__":
    main()
