"""Exports a suite run's results as a spreadsheet, with a row for each case."""

from collections.abc import Callable, Iterator
from typing import Any

from engine.formats.csv_text import csv_lines
from engine.money import to_usd
from runs.models import Result, SuiteRun
from runs.reading import results_of, summaries
from runs.results.warnings import warnings_of

_HEADER = (
    *("name", "status", "reason", "output", "failed_checks"),
    *("repeats", "passed", "failed", "errored"),
    *("input_tokens", "output_tokens", "cost", "total_ms", "test_case", "run", "url"),
    "warnings",
)
_BATCH = 1_000


def results_csv(suite: SuiteRun, link: Callable[[str], str]) -> Iterator[str]:
    """Yield the CSV in pieces, so that it is never held whole. `link` turns a path into a URL."""
    lines = []
    for line in csv_lines(_rows(suite, link)):
        lines.append(line)
        if len(lines) == _BATCH:
            yield "".join(lines)
            lines = []
    yield "".join(lines)


def _rows(suite: SuiteRun, link: Callable[[str], str]) -> Iterator[tuple[Any, ...]]:
    yield _HEADER
    remaining = results_of(suite)
    while results := list(remaining[:_BATCH]):
        logged = summaries(suite.workspace_id, [result.run_id for result in results])
        warnings = warnings_of(suite.workspace_id, [result.id for result in results])
        for each in results:
            warned = "\n".join(warnings.get(each.id, ()))
            yield (*_row(each, logged.get(each.run_id, {}), link), warned)
        remaining = results_of(suite).filter(id__gt=results[-1].id)


def _row(result: Result, log: dict[str, Any], link: Callable[[str], str]) -> tuple[Any, ...]:
    unmet = [each["name"] for each in log.get("evaluations", ()) if each["outcome"] != "passed"]
    cost = None if result.cost is None else to_usd(result.cost)
    return (
        *(result.case_name, result.status, result.reason, log.get("output"), ", ".join(unmet)),
        *(result.repeats, result.passed, result.failed, result.errored),
        *(result.input_tokens, result.output_tokens, cost, result.total_ms),
        *(result.test_case_id, result.run_id, link(f"/runs/{result.run_id}")),
    )
