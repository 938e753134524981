"""Keeps counts for the operator's metrics.

Each process adds its own to a shared table every few seconds, so that any web process can report
the totals.
"""

import collections
import logging
import threading

from django.db import Error, connection
from django.db.models import F

from runs.models import Counter

logger = logging.getLogger(__name__)

_FLUSH_AFTER_SECONDS = 2
_lock = threading.Lock()
_unflushed: collections.Counter[tuple[str, str]] = collections.Counter()


def count(name: str, label: str, by: int = 1) -> None:
    with _lock:
        if not _unflushed:
            timer = threading.Timer(_FLUSH_AFTER_SECONDS, _flush)
            timer.daemon = True
            timer.start()
        _unflushed[name, label] += by


def _flush() -> None:
    with _lock:
        counts = _unflushed.copy()
        _unflushed.clear()
    try:
        for (name, label), by in counts.items():
            row = Counter.objects.filter(name=name, label=label)
            if not row.update(value=F("value") + by):
                Counter.objects.bulk_create(
                    [Counter(name=name, label=label)], ignore_conflicts=True
                )
                row.update(value=F("value") + by)
    except Error as error:
        logger.warning("Some counts were left out of the metrics. %s", error)
    finally:
        connection.close()
