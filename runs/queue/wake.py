"""Tells the workers that there is work. A lost message only delays it until their next sweep."""

import logging
import queue
import threading
from functools import cache

from celery import current_app
from django.db import transaction

DRAIN_TASK = "greenroom.drain"

logger = logging.getLogger(__name__)


def wake_workers() -> None:
    """Wake the workers after the commit, from a thread, so that a broken broker delays no
    request."""
    transaction.on_commit(lambda: _requests().put(None))


@cache
def _requests() -> queue.SimpleQueue[None]:
    requests: queue.SimpleQueue[None] = queue.SimpleQueue()
    threading.Thread(target=_send, args=[requests], name="wake", daemon=True).start()
    return requests


def _send(requests: queue.SimpleQueue[None]) -> None:
    while True:
        requests.get()
        while not requests.empty():
            requests.get()
        try:
            current_app.send_task(DRAIN_TASK, retry=False, expires=60)
        except Exception as error:
            logger.warning("The broker took no wake-up (%s); workers will sweep.", type(error))
