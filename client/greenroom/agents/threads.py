"""Runs the user's blocking code on daemon threads, which cannot keep the command from ending."""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    """Run a call on a new thread, with the caller's context variables."""
    future: Future[T] = Future()
    context = contextvars.copy_context()
    threading.Thread(target=_run, args=(partial(context.run, call), future), daemon=True).start()
    return await asyncio.wrap_future(future)


class SerialThread:
    """Runs calls one at a time, in the order in which they were submitted, on one thread."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_closed = False
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, call: Callable[[], T]) -> "Future[T]":
        future: Future[T] = Future()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("The run has ended.")
            self._calls.put((call, future))
        return future

    def close(self) -> None:
        """End the thread after the calls that were already submitted."""
        with self._lock:
            self._is_closed = True
            self._calls.put(None)

    def _work(self) -> None:
        while waiting := self._calls.get():
            _run(*waiting)


def _run(call: Callable[[], T], future: "Future[T]") -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except StopIteration as error:  # No future can hold this one.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)
