from django.db import models
from django.utils import timezone


class Submission(models.Model):
    """Records a form that was sent, for a day, so that it acts once. Backups leave it out.

    It belongs to no workspace, because logging in and making a workspace are forms too.
    """

    key = models.CharField(max_length=64, primary_key=True)
    # The answer is missing while the request is being handled.
    sealed_answer = models.BinaryField(null=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
