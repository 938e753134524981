"""Stores the audit log, which records who changed what in a workspace."""

from django.db import models

from workspaces.fields import CleanTextField, JsonTextField
from workspaces.models.base import Owned, index


class AuditEvent(Owned):
    actor = models.TextField()
    action = models.CharField(max_length=50)
    subject = CleanTextField()
    detail = JsonTextField(default=dict)

    class Meta:
        indexes = [index("audit_log", "id")]
