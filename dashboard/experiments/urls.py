from django.urls import path

from dashboard.experiments import actions, pages, regressions, starting, suggest

urlpatterns = [
    path("assistants/<slug:slug>/experiments", pages.experiments, name="experiments"),
    path("assistants/<slug:slug>/experiments/new", starting.new, name="new-experiment"),
    path(
        "assistants/<slug:slug>/experiments/estimate", starting.estimate, name="estimate-experiment"
    ),
    path("assistants/<slug:slug>/publish/blame", regressions.at_the_gate, name="blame-draft"),
    path("suite-runs/<uuid:id>/blame", regressions.in_a_suite_run, name="blame-suite-run"),
    path("experiments/<uuid:id>", pages.experiment, name="experiment"),
    path("experiments/<uuid:id>/cancel", actions.cancel, name="cancel-experiment"),
    path("experiments/<uuid:id>/adopt", actions.adopt, name="adopt-variant"),
    path("experiments/<uuid:id>/undo", actions.undo, name="undo-edit"),
    path("experiments/<uuid:id>/accept", suggest.accept, name="accept-proposals"),
    path("experiments/<uuid:id>/proposal", suggest.edit, name="edit-proposal"),
]
