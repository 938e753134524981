"""How code on an event loop reaches the database: on a few threads, for one call at a time."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import close_old_connections

P = ParamSpec("P")
T = TypeVar("T")

_pool = ThreadPoolExecutor(settings.WEB_THREADS, thread_name_prefix="database")


def with_connection(call: Callable[[], T]) -> T:
    """Replaces the thread's connection first, if a restart of the database has broken it."""
    close_old_connections()
    return call()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    call = partial(function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_pool, with_connection, call)
