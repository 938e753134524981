from django.urls import path

from dashboard.cases import actions, editing, regrading, starting, tab
from dashboard.cases.coverage_line import coverage_line

urlpatterns = [
    path("assistants/<slug:slug>/tests", tab.tests, name="tests"),
    path("assistants/<slug:slug>/tests/coverage-line", coverage_line, name="coverage-line"),
    path("assistants/<slug:slug>/tests/run", starting.run_tests, name="run-tests"),
    path("assistants/<slug:slug>/tests/estimate", starting.estimate_run, name="estimate-run"),
    path("assistants/<slug:slug>/tests/regradable", regrading.offer, name="regrade-offer"),
    path("assistants/<slug:slug>/tests/tried", regrading.tried_checks, name="tried-checks"),
    path("assistants/<slug:slug>/tests/change", actions.change_cases, name="change-cases"),
    path("assistants/<slug:slug>/tests/new", editing.new_case, name="new-case"),
    path("test-cases/<uuid:id>", editing.edit_case, name="case"),
    path("test-cases/<uuid:id>/run", starting.run_case, name="run-case"),
    path("uploads", editing.upload, name="new-upload"),
]
