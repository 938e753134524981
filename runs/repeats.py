"""What repeated runs say: pass rates, pass^k and the flakiest cases."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Max, Sum
from django.utils import timezone

from assistants.models import Assistant
from engine import statistics
from engine.steps import Logged
from runs.models import Result, SuiteRun
from testcases.finding import active_cases

FLAKY_WITHIN = timedelta(days=30)


class PassRate(Logged):
    """Errored runs have no verdict, so they are no part of it."""

    passed: int
    runs: int
    pass_rate: float | None
    interval: tuple[float, float]
    """Where the true pass rate lies, with 95% confidence."""
    flaky: bool
    """It both passed and failed."""


class FlakyCase(PassRate):
    name: str
    test_case: UUID | None
    run: UUID
    """Its newest run that failed."""


def pass_rate(passed: int, failed: int) -> PassRate:
    runs = passed + failed
    low, high = statistics.interval(passed, runs)
    return PassRate(
        passed=passed,
        runs=runs,
        pass_rate=round(passed / runs, 4) if runs else None,
        interval=(round(low, 4), round(high, 4)),
        flaky=0 < passed < runs,
    )


def pass_k_of(suite: SuiteRun) -> list[dict[str, Any]]:
    results = Result.objects.of(suite.workspace_id).filter(suite_run=suite, purpose="ordinary")
    groups = results.values_list("passed", "failed").annotate(Count("id"))
    cases = {statistics.Passes(passed, passed + failed): n for passed, failed, n in groups}
    return [each._asdict() | {"rate": round(each.rate, 6)} for each in statistics.pass_k(cases)]


def flakiest_cases(assistant: Assistant, *, limit: int = 100) -> list[FlakyCase]:
    """Cases that both passed and failed with nothing changed, the most surely erratic first.

    Runs are pooled only under one evidence key: a case's newest that has more than one run. So a
    case that a change broke is not listed, and one that a change steadied drops out.
    """
    results = Result.objects.of(assistant.workspace_id).filter(
        assistant=assistant,
        purpose__in=["ordinary", "rerun"],
        created_at__gt=timezone.now() - FLAKY_WITHIN,
    )
    groups = results.values_list("test_case_id", "case_name", "evidence_key").annotate(
        passes=Sum("passed"), failures=Sum("failed"), newest=Max("created_at")
    )
    names = dict(active_cases(assistant).values_list("id", "name"))
    pooled: dict[str, dict[str, tuple[int, int]]] = {}
    for case_id, name, key, passed, failed, _ in groups.order_by("newest").iterator():
        if case_id is None or case_id in names:
            keys = pooled.setdefault(names.get(case_id, name), {})
            before = keys.pop(key, (0, 0))
            keys[key] = (before[0] + passed, before[1] + failed)

    flaky = []
    for name, keys in pooled.items():
        repeated = [(key, *counts) for key, counts in keys.items() if sum(counts) > 1]
        if repeated and all(repeated[-1]):
            flaky.append((name, *repeated[-1]))
    flaky.sort(key=lambda each: (-statistics.interval(min(each[2:]), sum(each[2:]))[0], each[0]))
    del flaky[limit:]

    failures = results.filter(evidence_key__in=[each[1] for each in flaky], failed__gt=0)
    runs = dict(failures.order_by("id").values_list("evidence_key", "run_id"))
    ids = {name: case_id for case_id, name in names.items()}
    return [
        FlakyCase(
            **dict(pass_rate(passed, failed)), name=name, test_case=ids.get(name), run=runs[key]
        )
        for name, key, passed, failed in flaky
    ]
