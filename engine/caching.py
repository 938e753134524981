"""Provides a thread-safe cache that is bounded by the total size of its values."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class SizedCache(Generic[T]):
    """Drops the least recently used values once their sizes exceed `room`, but never the newest."""

    def __init__(self, room: int, size_of: Callable[[T], int]) -> None:
        self._room, self._size_of = room, size_of
        self._held: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._used = 0
        self._lock = threading.Lock()
        self._building: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return the value for a key, building it if it is missing.

        Threads that miss the same key wait for one build, and hold up no other key.
        """
        with self._lock:
            if found := self._find(key):
                return found[0]
            building = self._building.setdefault(key, threading.Lock())
        with building:
            try:
                with self._lock:
                    found = self._find(key)
                return found[0] if found else self._keep(key, build())
            finally:
                self._building.pop(key, None)

    def _find(self, key: Hashable) -> tuple[T, int] | None:
        if found := self._held.get(key):
            self._held.move_to_end(key)
        return found

    def _keep(self, key: Hashable, value: T) -> T:
        size = self._size_of(value)
        with self._lock:
            if key not in self._held:
                self._held[key] = (value, size)
                self._used += size
            while self._used > self._room and len(self._held) > 1:
                self._used -= self._held.popitem(last=False)[1][1]
        return value
