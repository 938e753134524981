"""Includes the routes of each area of the dashboard."""

from django.urls import URLPattern, URLResolver, include, path

from dashboard import views
from dashboard.access import require_declared

urlpatterns: list[URLPattern | URLResolver] = [
    path("", views.home, name="home"),
    path("uploads/<str:digest>", views.upload, name="upload"),
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.assistants.urls")),
    path("", include("dashboard.workspace.urls")),
    path("", include("dashboard.bench.urls")),
    path("", include("dashboard.insights.urls")),
    path("", include("dashboard.transfer.urls")),
    path("", include("dashboard.cases.urls")),
    path("", include("dashboard.runs.urls")),
    path("", include("dashboard.experiments.urls")),
    path("", include("dashboard.traces.urls")),
    path("", include("dashboard.schedules.urls")),
    path("", include("dashboard.providers.urls")),
]
require_declared(urlpatterns)
