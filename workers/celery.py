"""Defines the Celery app. Its tasks only wake workers and do maintenance, since runs are rows."""

import os
from typing import TYPE_CHECKING, Any

from celery import Celery, bootsteps, signals
from django.conf import settings

if TYPE_CHECKING:
    from workers.loop import WorkerLoop

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They would import the whole web side.


def _broker() -> dict[str, Any]:
    if not settings.EMBEDDED:
        return {
            "broker_url": settings.REDIS_URL,
            "broker_transport_options": {"socket_connect_timeout": 2},
        }
    folder = settings.DATA_DIR / "broker"
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "localhost",
        "broker_transport": "workers.broker:FolderTransport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "polling_interval": 0.05,
        },
    }


app = Celery("greenroom")
app.set_default()
app.conf.update(
    **_broker(),
    broker_connection_max_retries=None,
    imports=["workers.maintenance"],
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
)


class LoopStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Owns the process's one event loop, which works whether or not the broker is reached."""

    loop: "WorkerLoop | None" = None

    def start(self, worker: Any) -> None:
        from workers.loop import WorkerLoop  # It needs Django, which is set up by now.

        LoopStep.loop = WorkerLoop()
        LoopStep.loop.start()

    def stop(self, worker: Any) -> None:
        if LoopStep.loop:
            LoopStep.loop.stop()

    close = terminate = stop


app.steps["worker"].add(LoopStep)


@app.task(name="greenroom.drain")  # type: ignore[untyped-decorator]
def drain() -> None:
    if LoopStep.loop:
        LoopStep.loop.wake()


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: Any) -> None:
    """Having a receiver stops Celery from replacing the logging that the settings define."""
