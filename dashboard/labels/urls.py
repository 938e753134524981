from django.urls import path

from dashboard.labels import views

urlpatterns = [
    path("runs/<uuid:id>/label", views.label, name="label"),
    path("assistants/<slug:slug>/tests/review", views.review, name="review"),
    path("assistants/<slug:slug>/tests/judges", views.agreement, name="judge-agreement"),
    path("judge-trials/<uuid:id>", views.trial, name="judge-trial"),
]
