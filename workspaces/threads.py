"""How code on an event loop reaches the database or computes: on threads that tenants share."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import close_old_connections

from workspaces.fair_pool import FairPool

P = ParamSpec("P")
T = TypeVar("T")

_pool = FairPool(settings.WEB_THREADS, "database")


def with_connection(call: Callable[[], T]) -> T:
    """Replaces the thread's connection first, if a restart of the database has broken it."""
    close_old_connections()
    return call()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    call = partial(function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_pool, with_connection, call)


def share_cpu_fairly(loop: asyncio.AbstractEventLoop) -> None:
    """Makes tenants take turns in `asyncio.to_thread`, where checks and searches do heavy work."""
    loop.set_default_executor(FairPool(max(2, os.cpu_count() or 1), "cpu"))
