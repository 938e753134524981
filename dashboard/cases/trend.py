"""Works out the draft's pass rate and the charts of whole suite runs. Heights are percentages."""

from dataclasses import dataclass

from django.db.models import Count, Q
from django.urls import reverse

from assistants.models import Assistant
from runs.models import SuiteRun
from runs.reading import suite_runs_of
from testcases.finding import active_cases

_SUITE_RUNS_SHOWN = 24
_THINNEST = 4  # One failure among thousands still shows.


@dataclass(frozen=True)
class Bar:
    suite: SuiteRun
    url: str
    when: str
    failed: int
    not_passed: int
    cost: int


@dataclass(frozen=True)
class Trend:
    bars: list[Bar]
    cases: int
    ended: int
    """This counts the active cases whose newest result is on the present draft and has ended."""
    passed: int

    @property
    def rate(self) -> float:
        return self.passed / self.ended

    @property
    def unknown(self) -> int:
        return self.cases - self.ended


def trend_of(assistant: Assistant) -> Trend | None:
    """Return the trend, or `None` until a whole suite run has ended."""
    if not (bars := _bars(assistant)):
        return None
    on_draft = Q(last_spec_hash=assistant.draft_hash)
    counts = active_cases(assistant).aggregate(
        cases=Count("id"),
        ended=Count("id", filter=on_draft & Q(last_run_status__in=["passed", "failed"])),
        passed=Count("id", filter=on_draft & Q(last_run_status="passed")),
    )
    return Trend(bars, **counts)


def _bars(assistant: Assistant) -> list[Bar]:
    """List the latest suite runs that played all cases to their end on a draft, oldest first."""
    ended = suite_runs_of(assistant).filter(
        status__in=["passed", "failed", "errored"], total__gt=0, version_number=None, partial=False
    )
    suites = list(ended.defer("verdict")[:_SUITE_RUNS_SHOWN])[::-1]
    highest_cost = max((suite.cost or 0 for suite in suites), default=0)
    return [
        Bar(
            suite,
            url=reverse("suite-run", args=[suite.id]),
            when=f"{suite.created_at.day} {suite.created_at:%b %H:%M}",
            failed=_height(suite.failed, suite.total),
            not_passed=_height(suite.total - suite.passed, suite.total),
            cost=_height(suite.cost or 0, highest_cost) or _THINNEST,
        )
        for suite in suites
    ]


def _height(part: int, whole: int) -> int:
    return part and max(_THINNEST, round(100 * part / whole))
