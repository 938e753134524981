"""Computes pass rates, pass^k and the flakiest cases from repeated runs."""

from typing import Any
from uuid import UUID

from django.db.models import Count

from assistants.models import Assistant
from engine.logs.steps import Logged
from engine.verdicts import statistics
from runs.models import Result, SuiteRun
from runs.models.results import LISTED_PURPOSES
from runs.results.case_history import first_recent_day, histories_of, newest_repeated
from testcases.finding import active_cases


class PassRate(Logged):
    """Gives the share of runs that passed. Errored runs have no verdict, so they are left out."""

    passed: int
    runs: int
    pass_rate: float | None
    interval: tuple[float, float]
    """The true pass rate lies in this interval, with 95% confidence."""
    flaky: bool
    """This is true if the case both passed and failed."""


class FlakyCase(PassRate):
    name: str
    test_case: UUID | None
    run: UUID
    """This is the case's newest run that failed."""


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
    results = Result.objects.of(suite.workspace_id).filter(
        suite_run=suite, purpose__in=LISTED_PURPOSES
    )
    groups = results.values_list("passed", "failed").annotate(Count("id"))
    cases = {statistics.Passes(passed, passed + failed): n for passed, failed, n in groups}
    return [each._asdict() | {"rate": round(each.rate, 6)} for each in statistics.pass_k(cases)]


def flakiest_cases(assistant: Assistant, *, limit: int = 100) -> list[FlakyCase]:
    """List cases that both passed and failed with nothing changed, the most surely flaky first.

    Runs are pooled only under one evidence key: a case's newest that has more than one run. So a
    case that a change broke is not listed, and one that a change steadied drops out.
    """
    names = dict(active_cases(assistant).values_list("id", "name"))
    ids = {name: case_id for case_id, name in names.items()}
    rows = histories_of(assistant).filter(flaky=True)
    since, flaky = first_recent_day(), {}
    for case_id, name, pools in rows.values_list("test_case_id", "case_name", "pools"):
        repeated = newest_repeated(pools, since)
        if repeated and all(repeated) and (case_id is None or case_id in names):
            flaky[names[case_id] if case_id else name] = repeated

    def rank(name: str) -> tuple[float, str]:
        _, passed, failed = flaky[name]
        return -statistics.interval(min(passed, failed), passed + failed)[0], name

    return [
        FlakyCase(
            **dict(pass_rate(*flaky[name][1:])),
            name=name,
            test_case=ids.get(name),
            run=flaky[name][0]["run"],
        )
        for name in sorted(flaky, key=rank)[:limit]
    ]
