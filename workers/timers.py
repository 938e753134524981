"""Runs periodic jobs on a thread, so that they need no other process and no broker."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from workers.database import logging_errors


@dataclass
class Job:
    every_seconds: float
    run: Callable[[], object]
    pause_after_outage: float = 0
    """The job is left out for this many seconds after the database was found to be away."""
    due: float = 0


class JobThread:
    """Runs jobs on one thread. A job that fails is tried again within a second."""

    def __init__(self, name: str, *jobs: Job) -> None:
        self._jobs = jobs
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._woken = threading.Event()
        self._stopping = False

    def start(self) -> None:
        self._thread.start()

    def run_soon(self, job: Job) -> None:
        job.due = 0
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()
        self._thread.join(1)

    def _work(self) -> None:
        while not self._stopping:
            for job in self._jobs:
                if job.due <= time.monotonic():
                    self._run(job)
            self._woken.wait(min(job.due for job in self._jobs) - time.monotonic())
            self._woken.clear()

    def _run(self, job: Job) -> None:
        job.due = retry_at = time.monotonic() + min(1, job.every_seconds)
        with logging_errors(self._note_outage):
            job.run()
            if job.due == retry_at:
                job.due = time.monotonic() + job.every_seconds

    def _note_outage(self) -> None:
        for job in self._jobs:
            job.due = max(job.due, time.monotonic() + job.pause_after_outage)
