"""Checks that this installation can write, since reading alone still works on a full disk."""

import os
import tempfile

from django.conf import settings
from django.db import Error

from runs.models import Counter

# One free block is not enough for a transaction or an upload.
_PROBE_BYTES = 256 * 1024


def storage_problem() -> str | None:
    try:
        with tempfile.TemporaryFile(dir=settings.DATA_DIR, buffering=0) as probe:
            left = os.urandom(_PROBE_BYTES)
            while left:
                left = left[probe.write(left) :]
    except OSError as error:
        return f"The data folder cannot be written: {error.strerror}."
    if not settings.EMBEDDED:  # The embedded database is in that folder.
        try:
            Counter.objects.bulk_create(
                [Counter(name="readiness", label="")],
                update_conflicts=True,
                unique_fields=["name", "label"],
                update_fields=["value"],
            )
        except Error:
            return "The database does not accept writes."
    return None
