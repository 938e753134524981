"""Times the pages with 10,000 cases and 200,000 runs: python -m bench.pages [--hosted]

One suite run of 200 cases is really played. The rest are copies of its rows, under other ids.
`bench.history` measures the gate, publishing, estimates and the flaky list on such copies.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterable
from statistics import median
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

import django

from bench.speed.rig import rig, single_turn, store
from tests.support.dashboard import Visitor
from workspaces.ids import new_id

CASES = 10_000
PLAYED = 200
SUITE_RUNS = 20
SAMPLES = 9
TARGET_MS = 200
_RUN_LINKS = ("id", "result_id", "run_id")
_CASE_LINKS = ("test_case_id", "last_result_id", "last_run_id")
_OF_ONE_CASE = ("name", "case_name", "hash", "case_hash", "evidence_key")
_TAB = "/assistants/bot/tests"


def case(number: int) -> dict[str, Any]:
    """Build a case. One in ten fails, and one in fifty errs because its model has no price."""
    data = single_turn(number) | {"tags": [f"topic-{number % 40}"]}
    if number % 10 == 3:
        data["evaluations"] = [{"type": "contains", "value": "a refund"}]
    if number % 50 == 7:
        data["evaluations"] = [{"type": "cost", "max": 1}]
    return data | ({"stubs": {"lookup": "found"}} if number % 20 == 0 else {})


def shifted(row_id: str, digits: int, by: int) -> str:
    """Make an id older or newer by changing its first digits, which hold its time."""
    return f"{int(row_id[:digits], 16) + by:0{digits}x}{row_id[digits:]}"


def copy_rows(model: Any, ids: tuple[str, str], changed: dict[str, str]) -> None:
    """Copy the rows between two ids, with SQL expressions in place of the `changed` columns."""
    from django.db import connection

    table, columns = model._meta.db_table, [field.column for field in model._meta.fields]
    values = [changed.get(column, column) for column in columns]
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) "
            f"SELECT {', '.join(values)} FROM {table} WHERE id >= %s AND id < %s",
            [UUID(each).hex for each in ids],
        )


def starting_with(head: str, columns: Iterable[str]) -> dict[str, str]:
    from django.db import connection

    form = "('{}' || substr(CAST({} AS text), {}))"
    form += "::uuid" if connection.vendor == "postgresql" else ""
    return {column: form.format(head, column, len(head) + 1) for column in columns}


def copy_cases(suite_id: str) -> None:
    """Copy the cases, giving each copy its own name, hash, result and run, and a full history."""
    from django.db.models import F

    from runs.models import Result, Run, SuiteRun, Transcript
    from testcases.models import TestCase

    cases = list(TestCase.everywhere.order_by("id"))
    for each in cases:
        TestCase.everywhere.filter(id=each.id).update(recent=each.recent * 10)
    played, times = (str(cases[0].id), str(new_id())), CASES // PLAYED
    for copy in range(1, times):
        changed = starting_with(shifted(suite_id, 6, copy)[:6], _RUN_LINKS + _CASE_LINKS)
        changed |= {name: f"substr({name}, 1, 61) || '.{copy:02}'" for name in _OF_ONE_CASE}
        for model in (TestCase, Result, Run, Transcript):
            copy_rows(model, played, changed)
    counts = {name: F(name) * times for name in ("total", "passed", "failed", "errored")}
    SuiteRun.everywhere.filter(id=suite_id).update(**counts)


def copy_suite_run(suite_id: str) -> None:
    from runs.models import Result, Run, SuiteRun, Transcript

    for model in (SuiteRun, Result, Run, Transcript):
        for copy in range(1 - SUITE_RUNS, 0):
            changed = starting_with(shifted(suite_id, 4, copy)[:4], (*_RUN_LINKS, "suite_run_id"))
            changed["evidence_for"] = "NULL"  # The newest suite run says all that these do.
            copy_rows(model, (suite_id, shifted(suite_id, 4, 2)), changed)


def multiply(suite_id: str) -> None:
    from django.db import connection

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA cache_size = -500000")  # It affects only this connection.
        copy_cases(suite_id)
        copy_suite_run(suite_id)
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM ANALYZE")  # Autovacuum would have run by then.


def pages(team: Any, suite: dict[str, Any]) -> dict[str, str]:
    last = team.read(f"suite-runs/{suite['id']}/results", status="failed")["results"][-1]
    oldest = shifted(last["run"], 4, 1 - SUITE_RUNS)
    return {
        "Tests tab": _TAB,
        "  a later page": f"{_TAB}?after={last['test_case']}",
        "  failed": f"{_TAB}?status=failed",
        "  errored": f"{_TAB}?status=errored",
        "  stale (none)": f"{_TAB}?status=stale",
        "  tag": f"{_TAB}?tag=topic-7",
        "  tool": f"{_TAB}?tool=lookup",
        "  search": f"{_TAB}?search=case+199.49",
        "  coverage line": f"{_TAB}/coverage-line",
        "All runs": "/runs",
        "  the oldest": f"/runs?after={oldest}",
        "  assistant, errored": "/runs?assistant=bot&status=errored",
        "  tests, cancelled (none)": "/runs?source=test&status=cancelled",
        "  production, passed (none)": "/runs?assistant=bot&source=api&status=passed",
        "  other assistant, passed (none)": "/runs?assistant=other&source=test&status=passed",
        "  case": f"/runs?test_case={last['test_case']}",
        "  suite run, failed": f"/runs?suite_run={suite['id']}&status=failed",
        "  ending (none)": "/runs?ending=step_limit",
        "  time (none)": "/runs?until=2020-01-01",
        "  text": "/runs?text=e",
        "Suite runs": "/assistants/bot/suite-runs",
        "Suite run": f"/suite-runs/{suite['id']}",
        "  errored cases": f"/suite-runs/{suite['id']}?status=errored",
        "Run": f"/runs/{last['run']}",
    }


def milliseconds(visitor: Visitor, path: str) -> float:
    start = time.perf_counter()
    visitor.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def search_all(team: Any, **query: str) -> str:
    """Search for what no run holds, which reads every log."""
    times: list[float] = []
    address = f"runs?{urlencode(query)}"
    while address:
        start = time.perf_counter()
        address = team.read(address)["next"]
        times.append(time.perf_counter() - start)
    return f"{sum(times):.1f} s in {len(times)} requests, the longest {max(times):.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosted", action="store_true", help="on PostgreSQL and Redis")
    with rig(hosted=parser.parse_args().hosted) as ours:
        team = store(ours.team(tools=[{"id": "lookup"}]), PLAYED, case)
        team.assistant("other")
        suite = team.ok("POST", "assistants/bot/suite-runs", timeout=None)
        while suite["status"] == "running":
            suite = team.read(f"suite-runs/{suite['id']}", wait=60)

        os.environ.clear()
        os.environ.update(ours.env, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        from runs.models import Run
        from workspaces.models import Member

        multiply(suite["id"])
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
        for name in ("text", "tool", "failed_evaluation"):
            cpu, took = ours.cpu(), search_all(team, **{name: "absent"})
            print(f"Every log by {name}: {took}; {ours.cpu() - cpu:.1f} s of CPU")
    if slow:
        sys.exit(f"Over {TARGET_MS} ms: {', '.join(slow)}")


if __name__ == "__main__":
    main()
