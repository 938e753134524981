"""Sends a worker's deliveries side by side, on an event loop that no run shares.

One thread calls `step`, which does all the database's work and never waits for a receiver.
"""

import asyncio
import logging
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property

from django.conf import settings

from engine.outbound import Outbound
from webhooks import deliveries
from webhooks.deliveries import AttemptResult
from webhooks.models import Delivery
from webhooks.posting import post
from workspaces.outbound import new_outbound

logger = logging.getLogger(__name__)

AT_ONCE_TO_A_WEBHOOK = 4
# Past this many attempts, only a workspace that has none under way gets another.
AT_ONCE = 200
_SHUTDOWN_GRACE_SECONDS = 1


class Sender:
    def __init__(self, on_outcome: Callable[[], object] = lambda: None) -> None:
        self._on_outcome = on_outcome
        self._attempts: dict[Future[AttemptResult], Delivery] = {}
        self._renewed_at = 0.0
        self._lock = threading.Lock()
        self._outbound: Outbound | None = None

    def step(self) -> None:
        """Store the attempts that have ended, keep the others' leases, and start what is due."""
        with self._lock:
            self._store_ended()
            if time.monotonic() - self._renewed_at > settings.LEASE_SECONDS / 3:
                deliveries.renew_leases(self._attempts.values())
                self._renewed_at = time.monotonic()
            self._start_due()

    def stop(self) -> None:
        """Hand back the attempts that do not end within a moment."""
        with self._lock:
            wait(self._attempts, _SHUTDOWN_GRACE_SECONDS)
            self._store_ended()
            for attempt in self._attempts:
                attempt.cancel()
            deliveries.hand_back(self._attempts.values())
            self._attempts.clear()
            if outbound := self._outbound:
                self._outbound = None
                asyncio.run_coroutine_threadsafe(outbound.close(), self._loop).result(5)

    def _store_ended(self) -> None:
        for attempt in [each for each in self._attempts if each.done()]:
            deliveries.store_attempt(self._attempts[attempt], attempt.result())
            del self._attempts[attempt]

    def _start_due(self) -> None:
        by_webhook = Counter(each.webhook_id for each in self._attempts.values())
        busy = {each.workspace_id for each in self._attempts.values()}
        for workspace_id, webhook_id in deliveries.webhooks_with_work():
            shared = max(AT_ONCE - len(self._attempts), int(workspace_id not in busy))
            if (room := min(shared, AT_ONCE_TO_A_WEBHOOK - by_webhook[webhook_id])) <= 0:
                continue
            for delivery in deliveries.claim(workspace_id, webhook_id, room):
                attempt = asyncio.run_coroutine_threadsafe(self._attempt(delivery), self._loop)
                attempt.add_done_callback(lambda _: self._on_outcome())
                self._attempts[attempt] = delivery
                busy.add(workspace_id)

    async def _attempt(self, delivery: Delivery) -> AttemptResult:
        try:
            self._outbound = self._outbound or new_outbound()
            return await post(self._outbound, delivery)
        except Exception as error:
            # The error's own text may quote the URL.
            where = "".join(traceback.format_tb(error.__traceback__))
            logger.error("Delivery %s broke with %s.\n%s", delivery.id, type(error).__name__, where)
            return AttemptResult(
                None, "Greenroom could not send this. The server's log has the cause."
            )

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        # uvloop would look names up on the few threads that the runs' loop uses for that too.
        loop = asyncio.SelectorEventLoop()
        loop.set_default_executor(ThreadPoolExecutor(2 * AT_ONCE, "webhook lookups"))
        threading.Thread(target=loop.run_forever, name="webhook attempts", daemon=True).start()
        return loop
