"""Measures an assistant's latency, leaving out the time that a task waited in our queues."""

import asyncio
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

# Linux's `struct tcp_info` has `tcpi_last_data_recv` here, in milliseconds.
_LAST_DATA_RECEIVED = struct.Struct("52xI")
# The kernel counts in ticks of up to this length, and real latency must never be left out.
_TICK_SECONDS = 0.01

_left_out: WeakKeyDictionary[asyncio.Task[object], list[float]] = WeakKeyDictionary()


def _tally() -> list[float]:
    try:
        task = asyncio.current_task()
    except RuntimeError:
        task = None
    return _left_out.setdefault(task, [0.0]) if task else [0.0]


def now() -> float:
    """Return a time in seconds, which can be compared only with others from the same task."""
    return perf_counter() - _tally()[0] if _left_out else perf_counter()


def milliseconds_since(start: float) -> int:
    return max(0, round((now() - start) * 1000))


def pause() -> Callable[[], None]:
    """Stop this task's clock. Return a function that restarts it, from any thread."""
    tally, start = _tally(), perf_counter()

    def resume() -> None:
        tally[0] += perf_counter() - start

    return resume


@contextmanager
def paused() -> Iterator[None]:
    resume = pause()
    try:
        yield
    finally:
        resume()


def share_with(task: "asyncio.Task[Any]") -> None:
    """Give a child task this task's clock, for as long as this one only waits for it."""
    _left_out[task] = _tally()


def leave_out_since(moment: float) -> None:
    """Leave out the time since a child task ended. `moment` is that task's `now()`."""
    _tally()[0] += max(0, perf_counter() - moment)


class Arrivals:
    """Leaves out the time that an answer lay in its socket while the event loop was busy.

    Only Linux tells when data arrived, and only while the connection is open.
    """

    def __init__(self, transport: asyncio.Transport | None) -> None:
        self._transport = transport
        self._start = perf_counter()
        self._late = 0.0

    def note(self) -> None:
        """Set the task's clock back to when the newest data arrived."""
        elapsed = perf_counter() - self._start
        transport = self._transport
        if elapsed < _TICK_SECONDS or transport is None or transport.is_closing():
            return
        if sys.platform == "linux":
            connection = transport.get_extra_info("socket")
            info = connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _LAST_DATA_RECEIVED.size)
            age = _LAST_DATA_RECEIVED.unpack(info)[0] / 1000
            late = max(0, min(age, elapsed) - _TICK_SECONDS)
            if late != self._late:
                _tally()[0] += late - self._late
                self._late = late
