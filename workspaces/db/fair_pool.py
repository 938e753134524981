"""Provides a pool of threads that no one tenant can fill."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

tenant: ContextVar[Hashable] = ContextVar("tenant", default=None)
"""Says whose share of a pool the current task uses. It grants no access to anything."""

_GROWTH = 3


class FairPool(ThreadPoolExecutor):
    """Starts a tenant's job while that tenant has fewer threads than are free.

    One tenant therefore gets half of `size`, and the next gets half of the rest. A tenant that has
    no thread always gets one, for which the pool grows to three times `size`.
    """

    def __init__(self, size: int, name: str) -> None:
        super().__init__(size * _GROWTH, thread_name_prefix=name)
        self._size = size
        self._guard = threading.Lock()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[tuple[Future[Any], Callable[[], Any]]]] = {}

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        with self._guard:
            line = self._waiting.setdefault(tenant.get(), deque())
            line.append((future, partial(function, *args, **kwargs)))
            job = self._admit()
        if job:
            super().submit(self._work, job)
        return future

    def _admit(self) -> tuple[Hashable, Future[Any], Callable[[], Any]] | None:
        """Takes the next job that may start. The tenant that has the fewest threads goes first."""
        if not self._waiting:
            return None
        owner = min(self._waiting, key=self._running.__getitem__)
        busy = self._running.total()
        if busy >= self._size * _GROWTH or self._running[owner] >= max(1, self._size - busy):
            return None
        line = self._waiting.pop(owner)
        future, call = line.popleft()
        if line:
            self._waiting[owner] = line  # It goes to the back, so that equals take turns.
        self._running[owner] += 1
        return owner, future, call

    def _work(self, job: tuple[Hashable, Future[Any], Callable[[], Any]] | None) -> None:
        while job:
            owner, future, call = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
            with self._guard:
                self._running[owner] -= 1
                if not self._running[owner]:
                    del self._running[owner]
                job = self._admit()
