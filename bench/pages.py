"""How fast pages answer with 10,000 cases and 200,000 runs: python -m bench.pages [--hosted]

One suite run is really played. The other 19 are copies of its rows, under earlier ids.
"""

import argparse
import os
import sys
import time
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
_LINKS = ('"id"', '"suite_run_id"', '"result_id"', '"run_id"')
_TAB = "/assistants/bot/tests"


def case(number: int) -> dict[str, Any]:
    """One in ten fails, and one in fifty errs, because the mock's model has no price."""
    data = single_turn(number) | {"tags": [f"topic-{number % 40}"]}
    if number % 10 == 3:
        data["evaluations"] = [{"type": "contains", "value": "a refund"}]
    if number % 50 == 7:
        data["evaluations"] = [{"type": "cost", "max": 1}]
    return data | ({"stubs": {"lookup": "found"}} if number % 20 == 0 else {})


def earlier(row_id: str, copy: int) -> str:
    """An id starts with its time, so lowering the first four digits makes a row older."""
    return f"{int(row_id[:4], 16) - copy:04x}{row_id[4:]}"


def copy_suite_run(suite_id: str) -> None:
    from django.db import connection

    from runs.models import Result, Run, SuiteRun, Transcript

    postgres = connection.vendor == "postgresql"
    shifted = "(%(head)s || substr({}::text, 5))::uuid" if postgres else "%(head)s || substr({}, 5)"
    with connection.cursor() as cursor:
        for model in (SuiteRun, Result, Run, Transcript):
            table, columns = model._meta.db_table, [f'"{f.column}"' for f in model._meta.fields]
            values = [shifted.format(each) if each in _LINKS else each for each in columns]
            for copy in range(1, SUITE_RUNS):
                cursor.execute(
                    f"INSERT INTO {table} ({', '.join(columns)}) "
                    f"SELECT {', '.join(values)} FROM {table} WHERE id >= %(played)s",
                    {"head": earlier(suite_id, copy)[:4], "played": UUID(suite_id).hex},
                )
        if postgres:
            cursor.execute("ANALYZE")  # As autovacuum would have by then.


def pages(team: Any, suite: dict[str, Any]) -> dict[str, str]:
    last = team.read(f"suite-runs/{suite['id']}/results", status="failed")["results"][-1]
    oldest = earlier(last["run"], SUITE_RUNS - 1)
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
        from workspaces.models import Member

        copy_suite_run(suite["id"])
        print(f"{ours.shape}: {CASES:,} cases, {Run.everywhere.count():,} runs")
        print(f"{'':34}{'first':>10}{'median':>10}{'mean CPU':>10}")
        slow, owner = [], Member.everywhere.get(workspace=Run.everywhere.all()[0].workspace_id).user
        with Visitor(ours.server.url, owner) as visitor:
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
