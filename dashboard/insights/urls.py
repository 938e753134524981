from django.urls import include, path

from dashboard.insights import baselines, comparing, coverage, flaky

urlpatterns = [
    path("", include("dashboard.labels.urls")),
    path("suite-runs/<uuid:id>/compare", comparing.suite_runs, name="compare"),
    path("runs/<uuid:id>/diff", comparing.runs, name="diff-runs"),
    path("assistants/<slug:slug>/tests/flaky", flaky.flaky, name="flaky"),
    path("assistants/<slug:slug>/tests/coverage", coverage.coverage, name="coverage"),
    path("assistants/<slug:slug>/tests/baselines", baselines.baselines, name="baselines"),
    path(
        "assistants/<slug:slug>/tests/baselines/update", baselines.update, name="update-baselines"
    ),
    path("assistants/<slug:slug>/tests/baselines/accept", baselines.accept, name="accept-variant"),
    path("assistants/<slug:slug>/tests/baselines/start", baselines.start, name="start-baseline"),
    path("assistants/<slug:slug>/tests/baselines/on", baselines.switch_on, name="baselines-on"),
    path("assistants/<slug:slug>/tests/baselines/file", baselines.file, name="baseline-file"),
]
