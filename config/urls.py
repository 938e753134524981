from django.urls import include, path

from api import health

urlpatterns = [
    path("healthz", health.healthz),
    path("api/v1/", include("api.urls")),
]
