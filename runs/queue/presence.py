"""Tracks whether any worker is running, so that users are told why their runs stay queued."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from runs.models import Worker

NO_WORKER = (
    "No worker is running, so runs stay queued. Start one with `celery -A workers worker`, or "
    "start the server without --no-worker."
)
SEEN_EVERY_SECONDS = 3
_GONE_AFTER = timedelta(seconds=5 * SEEN_EVERY_SECONDS)


def note_alive(worker_id: UUID) -> None:
    now = timezone.now()
    if not Worker.objects.filter(id=worker_id).update(seen_at=now):
        Worker.objects.filter(seen_at__lt=now - _GONE_AFTER).delete()
        Worker.objects.create(id=worker_id, seen_at=now)


def note_gone(worker_id: UUID) -> None:
    Worker.objects.filter(id=worker_id).delete()


def workers_alive() -> int:
    return Worker.objects.filter(seen_at__gte=timezone.now() - _GONE_AFTER).count()


def worker_warning() -> str | None:
    return None if workers_alive() else NO_WORKER
