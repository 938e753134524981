"""Greenroom's ASGI application and a worker's loop, on threads of the test's own process."""

import io
import logging
import socket
import threading
from unittest.mock import patch

import uvicorn
from celery.signals import after_task_publish

from config.asgi import application
from runs.models import Worker
from tests.support.processes import eventually
from workers.loop import WorkerLoop


class InProcessServer:
    """It listens on loopback, so that browsers, the client and streams reach it as users do.

    `env` starts another process on the same database.
    """

    def __init__(self, env):
        self.env = env
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = io.StringIO()
        self._worker = WorkerLoop()
        config = uvicorn.Config(
            application,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
        self._web = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._web.run, args=[[self._listener]], name="web", daemon=True
        )

    @property
    def output(self):
        """Everything that was logged, as an operator would see it."""
        return self._log.getvalue()

    def worker_paused(self):
        """A context in which the worker claims no run."""
        return patch.object(self._worker._dispatcher, "_concurrency", 0)

    def _wake_worker(self, **_):
        self._worker.wake()

    def __enter__(self):
        [console] = [each for each in logging.getLogger().handlers if each.name == "console"]
        console.setStream(self._log)
        # No Celery consumer runs here, so the worker wakes as the message is sent.
        after_task_publish.connect(self._wake_worker)
        self._worker.start()
        self._thread.start()
        eventually(lambda: self._web.started and Worker.objects.exists())
        return self

    def __exit__(self, *_):
        after_task_publish.disconnect(self._wake_worker)
        self._web.should_exit = True
        self._worker.stop()
        self._thread.join(5)
