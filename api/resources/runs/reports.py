"""The routes that give a suite run as JUnit XML or Markdown."""

from uuid import UUID

from django.http import HttpResponse

from api.resource import operation
from api.resources.runs.suite_runs import SuiteRunResource
from releases.reports.junit import junit_report
from releases.reports.markdown import markdown_report


class JUnit(SuiteRunResource):
    @operation("read", "test", returns="application/xml")
    def get(self, id: UUID) -> HttpResponse:
        """Read a suite run as JUnit XML

        A case that was cancelled, or has not ended, is an error.
        """
        report = junit_report(self.suite_run(id), site=self.link(""))
        return HttpResponse(report, content_type="application/xml; charset=utf-8")


class Markdown(SuiteRunResource):
    @operation("read", "test", returns="text/markdown")
    def get(self, id: UUID) -> HttpResponse:
        """Read a summary of a suite run, short enough for a pull request's comment"""
        report = markdown_report(self.suite_run(id), site=self.link(""))
        return HttpResponse(report, content_type="text/markdown; charset=utf-8")
