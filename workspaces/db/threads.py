"""Runs queries and heavy computation for an event loop, on threads that tenants share fairly."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import close_old_connections, connection

from engine import clock
from workspaces.db.fair_pool import FairPool

P = ParamSpec("P")
T = TypeVar("T")

_TRUSTED_SECONDS = 0.5
_thread = threading.local()
_pool = FairPool(settings.WEB_THREADS, "database")


def with_connection(call: Callable[[], T]) -> T:
    """Replaces the thread's connection first, if a restart of the database has broken it.

    The check costs a round trip, so a connection that was checked a moment ago goes without.
    """
    now = time.monotonic()
    if connection.errors_occurred or now - getattr(_thread, "checked_at", 0) > _TRUSTED_SECONDS:
        close_old_connections()
        _thread.checked_at = now
    return call()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    call = partial(function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_pool, with_connection, call)


class _CpuPool(FairPool):
    """Runs computation, and leaves the wait for a thread out of the assistant's latency."""

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        resume = clock.pause()

        def job() -> T:
            resume()
            return function(*args, **kwargs)

        return super().submit(job)


def share_cpu_fairly(loop: asyncio.AbstractEventLoop) -> None:
    """Makes tenants take turns in `asyncio.to_thread`, where checks and searches do heavy work."""
    loop.set_default_executor(_CpuPool(max(2, os.cpu_count() or 1), "cpu"))
