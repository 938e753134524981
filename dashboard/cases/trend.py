"""The charts of pass rate and cost over suite runs. Heights are percentages."""

from dataclasses import dataclass

from django.urls import reverse

from assistants.models import Assistant
from runs.models import SuiteRun
from runs.reading import suite_runs_of

_SUITE_RUNS_SHOWN = 24
_THINNEST = 4  # One failure among thousands still shows.


@dataclass(frozen=True)
class Bar:
    suite: SuiteRun
    url: str
    when: str
    rate: float
    failed: int
    not_passed: int
    cost: int


def bars_of(assistant: Assistant) -> list[Bar]:
    """The latest suite runs that ran to their end, oldest first."""
    ended = suite_runs_of(assistant).filter(status__in=["passed", "failed", "errored"], total__gt=0)
    suites = list(ended.defer("verdict")[:_SUITE_RUNS_SHOWN])[::-1]
    dearest = max((suite.cost or 0 for suite in suites), default=0)
    return [
        Bar(
            suite,
            url=reverse("suite-run", args=[suite.id]),
            when=f"{suite.created_at.day} {suite.created_at:%b %H:%M}",
            rate=suite.passed / suite.total,
            failed=_height(suite.failed, suite.total),
            not_passed=_height(suite.total - suite.passed, suite.total),
            cost=_height(suite.cost or 0, dearest) or _THINNEST,
        )
        for suite in suites
    ]


def _height(part: int, whole: int) -> int:
    return part and max(_THINNEST, round(100 * part / whole))
