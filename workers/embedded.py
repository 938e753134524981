"""Runs the worker that `serve` starts, as a child process that ends with its parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

logger = logging.getLogger(__name__)

_RESTART_AFTER_SECONDS = 1
_STOP_WITHIN_SECONDS = 20


@contextmanager
def worker_beside() -> Iterator[None]:
    """Run a worker for the length of the block, and start it again whenever it dies."""
    stopping = threading.Event()
    # The parent holds the pipe's only writing end, so the child sees it close even on kill -9.
    reading_end, writing_end = os.pipe()
    children: list[subprocess.Popen[bytes]] = []

    def supervise() -> None:
        while not stopping.is_set():
            child = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=reading_end,
                cwd=settings.BASE_DIR,
                env=os.environ | {"GREENROOM_DATA_DIR": str(settings.DATA_DIR)},
            )
            children[:] = [child]
            code = child.wait()
            if not stopping.wait(_RESTART_AFTER_SECONDS):
                logger.warning("The worker ended with code %s. Starting another.", code)

    supervisor = threading.Thread(target=supervise, name="supervisor", daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(writing_end)
        supervisor.join(_STOP_WITHIN_SECONDS)
        for child in children:
            child.kill()


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    from workers.celery import app

    app.start(["--quiet", "worker", "--without-mingle", "--without-gossip", "--without-heartbeat"])
