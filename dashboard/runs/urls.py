from django.urls import path

from dashboard.runs import listing, log, suites

urlpatterns = [
    path("runs", listing.all_runs, name="runs"),
    path("runs/<uuid:id>", log.run_page, name="run"),
    path("runs/<uuid:id>/panel", log.run_panel, name="run-panel"),
    path("runs/<uuid:id>/cancel", log.cancel, name="cancel-run"),
    path("assistants/<slug:slug>/suite-runs", suites.suite_runs, name="suite-runs"),
    path("suite-runs/<uuid:id>", suites.suite_run, name="suite-run"),
    path("suite-runs/<uuid:id>/csv", suites.download, name="suite-run-csv"),
    path("suite-runs/<uuid:id>/cancel", suites.cancel, name="cancel-suite-run"),
]
