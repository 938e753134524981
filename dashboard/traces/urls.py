from django.urls import path

from dashboard.traces import listing, session

urlpatterns = [
    path("assistants/<slug:slug>/traces", listing.traces, name="traces"),
    path("assistants/<slug:slug>/traces/key", listing.make_key, name="trace-key"),
    path("traces/<uuid:id>/session", session.session, name="trace-session"),
]
