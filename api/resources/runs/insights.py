"""The routes that compare and summarize stored results. None of them starts a run."""

from typing import Any
from uuid import UUID

from pydantic import Field

from api.paging import LARGEST_PAGE, page_of
from api.resource import Resource, operation
from api.resources.runs.runs import RunResource
from api.resources.runs.suite_runs import SuiteRunResource
from engine.schema.base import Strict
from releases.compare import Comparison, RunDiff, compare, diff_runs, suite_run_before
from releases.coverage import Coverage, coverage_of, coverage_of_suite_run
from runs.results.repeats import FlakyCase, flakiest_cases


class CompareQuery(Strict):
    other: UUID | None = Field(None, alias="with")
    """The earlier suite run to compare with. By default it is the one before this one."""


class RunDiffQuery(Strict):
    other: UUID = Field(alias="with")
    """The earlier run to compare with."""


class FlakyQuery(Strict):
    page_size: int = Field(100, ge=1, le=LARGEST_PAGE)


class Compare(SuiteRunResource):
    @operation("read", "test", query=CompareQuery, returns=Comparison)
    def get(self, id: UUID, query: CompareQuery) -> Any:
        """Compare a suite run with another"""
        after = self.suite_run(id)
        before = self.suite_run(query.other) if query.other else suite_run_before(after)
        return compare(before, after)


class DiffRuns(RunResource):
    @operation("read", "test", query=RunDiffQuery, returns=RunDiff)
    def get(self, id: UUID, query: RunDiffQuery) -> Any:
        """Put two runs side by side, with their differences marked"""
        return diff_runs(self.run(query.other), self.run(id))


class FlakyCases(Resource):
    @operation("read", "test", query=FlakyQuery, returns=page_of(FlakyCase))
    def get(self, slug: str, query: FlakyQuery) -> Any:
        """List the flakiest cases of the last 30 days"""
        flaky = flakiest_cases(self.assistant(slug), limit=query.page_size)
        return {"results": flaky, "next": None}


class DraftCoverage(Resource):
    @operation("read", "test", returns=Coverage)
    def get(self, slug: str) -> Any:
        """List the parts of the draft that no case reached"""
        return coverage_of(self.assistant(slug))


class SuiteRunCoverage(SuiteRunResource):
    @operation("read", "test", returns=Coverage)
    def get(self, id: UUID) -> Any:
        """List the parts of its Spec that a suite run did not reach"""
        return coverage_of_suite_run(self.suite_run(id))
