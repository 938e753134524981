"""Ids are version 7 UUIDs, so that ordering rows by id orders them by age."""

import os
import threading
import time
from uuid import UUID

_lock = threading.Lock()
_last_tick = 0


def new_id(*, after: UUID | None = None) -> UUID:
    """Make an id above all earlier ones of this process, and above `after` whatever the clock."""
    global _last_tick
    with _lock:
        tick = _last_tick = max(time.time_ns() * 4096 // 1_000_000, _last_tick + 1)
    if after is not None:
        tick = max(tick, (after.int >> 80) * 4096 + (after.int >> 64 & 4095) + 1)
    milliseconds, fraction = divmod(tick, 4096)
    random = int.from_bytes(os.urandom(8)) >> 2
    return UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | random)
