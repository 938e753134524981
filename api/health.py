"""Serves the health checks and Prometheus metrics. These routes take no API key."""

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from api.errors import error_response
from api.resource import json_response
from operations.metrics import metrics_text
from operations.readiness import storage_problem
from runs.queue.presence import workers_alive


def healthz(request: HttpRequest) -> HttpResponse:
    """Report that the process has migrated the database and is serving."""
    return json_response({"status": "ok"})


def readyz(request: HttpRequest) -> HttpResponse:
    """Report whether the database and the data folder accept writes.

    Redis is not required, since work goes on without it.
    """
    try:
        workers = workers_alive()
    except Error:
        return error_response(503, "unavailable", "The database is unavailable.")
    if problem := storage_problem():
        return error_response(503, "unavailable", problem)
    return json_response({"status": "ok", "workers": workers})


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return error_response(404, "not_found", "Set GREENROOM_METRICS_TOKEN to serve metrics.")
    sent = request.headers.get("Authorization", "")
    if not constant_time_compare(sent, f"Bearer {settings.METRICS_TOKEN}"):
        return error_response(401, "authentication_failed", "Send the metrics token as a bearer.")
    return HttpResponse(metrics_text(), content_type="text/plain; version=0.0.4; charset=utf-8")
