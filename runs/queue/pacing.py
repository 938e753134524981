"""Shares what is known of providers' own rate limits between all processes.

A provider's `paused_until` does two jobs. Until then no new run is claimed for it, and for a while
afterwards its calls are paced. So a provider that refuses nothing costs no query.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from django.db import Error, transaction
from pydantic import TypeAdapter, ValidationError

from assistants.models import Provider
from engine.pacing.pace import Pace
from runs.models import LearnedPace
from workspaces.db.threads import in_thread

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Calls are paced for this long after the last one that was refused or had to wait.
_PACED_SECONDS = 120
_NOTED_EVERY_SECONDS = 5
# Under a rate limit, only as many runs are claimed as can all have a call within this time.
LONGEST_LINE_SECONDS = 20
_KEPT_SECONDS = 3600

_PACE = TypeAdapter(Pace)
# This is each provider's newest `paused_until`, for the runs that this process already holds.
_paused_until: dict[UUID, float] = {}
_shared: WeakValueDictionary[tuple[object, str], "StoredPace"] = WeakValueDictionary()


def is_rate_limited(provider: Provider) -> bool:
    until = _paused_until.get(provider.id) or provider.paused_until
    return bool(until) and max(until, provider.paused_until) > time.time() - _PACED_SECONDS


def shared_pace(provider: Provider, model: str) -> "StoredPace":
    """Return this event loop's access to the model's pace. A new key or URL starts afresh."""
    account = f"{provider.id} {provider.base_url} {provider.sealed_key} {model}"
    key = sha256(account.encode(errors="replace")).hexdigest()
    return _shared.setdefault((asyncio.get_running_loop(), key), StoredPace(provider, key))


def waiting_calls() -> dict[UUID, int]:
    """Count by workspace the tests' calls that wait in line on this event loop."""
    loop, counts = asyncio.get_running_loop(), dict[UUID, int]()
    for reference in _shared.valuerefs():
        if (pace := reference()) and pace.loop is loop and (calls := pace.line(False).calls):
            counts[pace.provider.workspace_id] = counts.get(pace.provider.workspace_id, 0) + calls
    return counts


class _Line:
    """Lets calls through one at a time, in order, and counts those that are in line."""

    def __init__(self) -> None:
        self.calls = 0
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> None:
        self.calls += 1
        try:
            await self._lock.acquire()
        except BaseException:
            self.calls -= 1
            raise

    async def __aexit__(self, *_: object) -> None:
        self.calls -= 1
        self._lock.release()


@dataclass
class StoredPace:
    """Keeps a `Pace` in a row. While the database is away, this process goes on with its copy."""

    provider: Provider
    key: str
    loop: object = field(default_factory=asyncio.get_running_loop)
    _copy: Pace = field(default_factory=Pace)
    _lines: tuple[_Line, _Line] = field(default_factory=lambda: (_Line(), _Line()))
    # One change at a time takes a thread, since the others would only wait for the row.
    _changing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def line(self, production: bool) -> _Line:
        return self._lines[production]

    async def change(self, edit: Callable[[Pace], T]) -> T:
        async with self._changing:
            try:
                return await in_thread(self._change_row, edit)
            except Error as error:
                logger.warning("A provider's pace was not shared. %s", error)
                return edit(self._copy)

    async def note_wait(self, seconds: float, waited: float | None = None) -> None:
        now, known = time.time(), _paused_until.get(self.provider.id, 0)
        holds_back_runs = waited is None or waited > LONGEST_LINE_SECONDS
        until = now + seconds if holds_back_runs else now
        if until > known + (0 if holds_back_runs else _NOTED_EVERY_SECONDS):
            _paused_until[self.provider.id] = until
            row = Provider.objects.by_id(self.provider.workspace_id, [self.provider.id])
            with suppress(Error):  # The next wait is noted in its place.
                await in_thread(row.filter(paused_until__lt=until).update, paused_until=until)

    def _change_row(self, edit: Callable[[Pace], T]) -> T:
        workspace_id = self.provider.workspace_id
        rows = LearnedPace.objects.of(workspace_id)
        with transaction.atomic():
            row, is_new = rows.select_for_update().get_or_create(
                workspace_id=workspace_id, key=self.key, defaults={"changed_at": time.time()}
            )
            try:
                pace = _PACE.validate_json(row.state)
            except ValidationError:  # Another release wrote it, and a pace is soon learned again.
                pace = Pace()
            result = edit(pace)
            row.state, row.changed_at = _PACE.dump_json(pace).decode(), time.time()
            row.save(update_fields=["state", "changed_at"])
        if is_new:
            rows.filter(changed_at__lt=time.time() - _KEPT_SECONDS).delete()
        self._copy = pace
        return result
