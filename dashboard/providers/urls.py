from django.urls import path

from dashboard.providers import providers, secrets

urlpatterns = [
    path("workspace/providers", providers.providers, name="providers"),
    path("workspace/providers/new", providers.new, name="new-provider"),
    path("workspace/providers/test", providers.connection, name="test-provider"),
    path("workspace/providers/<uuid:id>", providers.edit, name="provider"),
    path("workspace/providers/<uuid:id>/delete", providers.delete, name="delete-provider"),
    path("workspace/secrets", secrets.secrets, name="secrets"),
    path("workspace/secrets/new", secrets.new, name="new-secret"),
    path("workspace/secrets/<uuid:id>", secrets.edit, name="secret"),
    path("workspace/secrets/<uuid:id>/delete", secrets.delete, name="delete-secret"),
]
