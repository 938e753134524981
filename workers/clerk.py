"""A worker's side of the database: results out, claims in, and the upkeep in between."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from operations import retention
from releases.against.deciding import move_on_deciding
from runs import leases, presence
from runs.agents import attachments
from runs.claiming import Claim, claim_runs
from runs.conversations.pauses import end_expired_pauses
from runs.finishing import Finished, errored_log, finish_runs
from runs.wake import wake_workers
from workspaces.errors import NotFound
from workspaces.ids import new_id
from workspaces.scoping import Busy

logger = logging.getLogger(__name__)

ClaimKey = tuple[UUID, UUID]  # A run's id and its claim token.
_OUTAGE = (OperationalError, InterfaceError, InternalError)


@dataclass
class Orders:
    play: list[Claim] = field(default_factory=list)
    drop: list[ClaimKey] = field(default_factory=list)
    ask_again: bool = False


@dataclass
class _Chore:
    every_seconds: float
    do: Callable[[], object]
    due: float = 0


class Clerk:
    """Never raises. While the database is away it keeps the results, and tries again later."""

    def __init__(self, concurrency: int) -> None:
        self._id = new_id()
        self._concurrency = concurrency
        self._held: dict[ClaimKey, Claim] = {}
        self._unstored: list[Finished] = []
        self._dropped: set[ClaimKey] = set()
        self._orders = Orders()
        self._taking_back = _Chore(1, leases.take_back_expired)
        self._expiring: Iterator[None] = iter(())
        self._chores = [
            _Chore(settings.LEASE_SECONDS / 3, self._renew),
            _Chore(presence.SEEN_EVERY_SECONDS, lambda: presence.note_alive(self._id)),
            _Chore(0, move_on_deciding),
            _Chore(0.4, self._find_unwanted),
            self._taking_back,
            _Chore(5, leases.clear_lanes),
            _Chore(5, end_expired_pauses),
            _Chore(5, attachments.clear_leftovers),
            _Chore(3600, self._start_expiring),
            _Chore(0.1, self._expire_some),
        ]

    def refill(self, finished: Sequence[Finished]) -> Orders:
        """Fill the slots that these runs left, so that storing them does not keep a model idle."""
        self._orders = Orders()
        self._unstored += finished
        # A refusal that will not heal must stop its suite before more of it starts.
        if not any(each.log.hopeless for each in self._unstored):
            with self._surviving():
                self._claim()
        return self._orders

    def settle(self) -> Orders:
        self._orders = Orders()
        with self._surviving():
            self._store()
        for chore in self._chores:
            if chore.due <= time.monotonic():
                with self._surviving():
                    chore.do()
                    chore.due = time.monotonic() + chore.every_seconds
        with self._surviving():
            self._claim()
        return self._orders

    def close(self, finished: Sequence[Finished]) -> None:
        """Whatever cannot be stored now is taken back when its lease ends."""
        everything = [*self._unstored, *finished]
        cut_off = [each for each in everything if each.log.status == "cancelled"]
        self._unstored = [each for each in everything if each.log.status != "cancelled"]
        with self._surviving():
            self._store(wait=True)
            for workspace_id, interrupted in self._by_workspace(cut_off).items():
                leases.hand_back(workspace_id, interrupted)
            presence.note_gone(self._id)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except _OUTAGE as error:
            logger.warning("The database is unavailable; trying again shortly. %s", error)
            connection.close()
            # Nobody could renew a lease meanwhile. Give them time to, before taking runs back.
            self._taking_back.due = time.monotonic() + settings.LEASE_SECONDS
        except Exception:
            logger.exception("A worker's step failed; trying again shortly.")
            connection.close()

    def _store(self, *, wait: bool = False) -> None:
        try:
            for workspace_id, finished in self._by_workspace(self._unstored).items():
                try:
                    _store_apart_if_need_be(workspace_id, finished, wait)
                except Busy:
                    continue
                except NotFound:
                    logger.info("Workspace %s was deleted during its runs.", workspace_id)
                for each in finished:
                    del self._held[each.run_id, each.token]
                    self._dropped.discard((each.run_id, each.token))
        finally:
            self._unstored = [
                one for one in self._unstored if (one.run_id, one.token) in self._held
            ]

    def _by_workspace(self, finished: Sequence[Finished]) -> dict[UUID, list[Finished]]:
        groups = defaultdict(list)
        for each in finished:
            groups[self._held[each.run_id, each.token].lane.workspace_id].append(each)
        return groups

    def _claim(self) -> None:
        was_idle = not self._held
        # Results that wait for a busy workspace take no slot, up to as many again.
        room = self._concurrency - len(self._held) + min(len(self._unstored), self._concurrency)
        if room <= 0:
            return
        has_suspect = any(claim.suspect for claim in self._held.values())
        haul = claim_runs(room, room_for_suspect=not has_suspect, ended=self._unstored)
        self._held |= {(claim.run_id, claim.token): claim for claim in haul.claims}
        self._orders.play = haul.claims
        self._orders.ask_again = haul.more and len(haul.claims) < room
        if was_idle and len(haul.claims) == room:
            wake_workers()  # Full at once: there may be enough for another worker too.

    def _start_expiring(self) -> None:
        """A pass that is under way is finished first."""
        self._expiring = chain(self._expiring, retention.expire())

    def _expire_some(self) -> None:
        pause_at = time.monotonic() + 0.05
        for _ in self._expiring:
            if time.monotonic() > pause_at:
                return

    def _renew(self) -> None:
        if self._held:
            leases.renew(dict(self._held.keys()))

    def _find_unwanted(self) -> None:
        if wanted := self._held.keys() - self._dropped:
            self._orders.drop = list(leases.unwanted(wanted))
            self._dropped.update(self._orders.drop)


def _store_apart_if_need_be(workspace_id: UUID, finished: Sequence[Finished], wait: bool) -> None:
    """If the database refuses a batch, find the one result that it objects to."""
    try:
        finish_runs(workspace_id, finished, wait=wait)
    except (Busy, NotFound, *_OUTAGE):
        raise
    except Exception:
        if len(finished) > 1:
            for each in finished:
                _store_apart_if_need_be(workspace_id, [each], wait)
            return
        logger.exception("The result of run %s cannot be stored.", finished[0].run_id)
        log = errored_log("The run's result could not be stored. The server's log has the cause.")
        finish_runs(workspace_id, [Finished(finished[0].run_id, finished[0].token, log)], wait=wait)


@receiver(connection_created)
def _let_go_of_locks_if_frozen(connection: BaseDatabaseWrapper, **_: object) -> None:
    """A worker that hangs inside a transaction loses its locks when it would lose its leases."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            milliseconds = max(5, settings.LEASE_SECONDS) * 1000
            cursor.execute("SET idle_in_transaction_session_timeout = %s", [milliseconds])
