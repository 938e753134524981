from django.urls import path

from dashboard.transfer import exporting, importing, saving

urlpatterns = [
    path("assistants/new/from-file", importing.import_assistant, name="import-assistant"),
    path("assistants/<slug:slug>/tests/import", importing.import_cases, name="import"),
    path("assistants/<slug:slug>/tests/export", exporting.export, name="export"),
    path("runs/<uuid:id>/save-as-test", saving.save_as_test, name="save-as-test"),
]
