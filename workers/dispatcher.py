"""Claims runs for a worker, and stores their results."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from runs.queue import leases
from runs.queue.claims import Claim, claim_runs, mark_started
from runs.queue.wake import wake_workers
from runs.results.store import FinishedRun, errored_log, still_held, store_logs
from workers.database import OUTAGE, logging_errors
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound

logger = logging.getLogger(__name__)

ClaimKey = tuple[UUID, UUID]  # It holds a run's id and its claim token.

_LOOK_FOR_UNWANTED_EVERY_SECONDS = 0.4
# With fewer runs of a lane in flight, a trip to the database costs too little to claim ahead.
_FEWEST_FOR_STANDBY = 8


@dataclass
class LoopReport:
    """Holds what happened on the loop since it last called the dispatcher."""

    finished: list[FinishedRun] = field(default_factory=list)
    successors: dict[ClaimKey, Claim] = field(default_factory=dict)
    """This maps each finished run to the standby run that took over its slot."""
    returned: list[FinishedRun] = field(default_factory=list)
    """These runs go back to the queue."""
    waiting: dict[UUID, int] = field(default_factory=dict)
    """This counts by workspace the runs that wait for a provider's rate limit."""

    @property
    def frees_slots(self) -> bool:
        return len(self.finished) > len(self.successors)


@dataclass
class Assignment:
    """Tells the loop which runs to start and which to stop."""

    play: list[Claim] = field(default_factory=list)
    drop: list[ClaimKey] = field(default_factory=list)
    ask_again: bool = False


class Dispatcher:
    """Does a worker's database work and never raises. In an outage it keeps results for later."""

    def __init__(self, concurrency: int, on_idle: Callable[[], object]) -> None:
        self._concurrency, self._on_idle = concurrency, on_idle
        self._held: dict[ClaimKey, Claim] = {}
        self._standby: set[ClaimKey] = set()
        self._successors: dict[ClaimKey, Claim] = {}
        self._unstored: list[FinishedRun] = []
        self._unreturned: list[FinishedRun] = []
        self._dropped: set[ClaimKey] = set()
        self._waiting: dict[UUID, int] = {}
        self._next_look = 0.0

    def renew_leases(self) -> None:
        """Renew every held lease. No other method may be called from another thread."""
        if held := dict(self._held.copy().keys()):
            leases.renew(held)

    def refill(self, report: LoopReport) -> Assignment:
        """Fills the slots that runs left, so that storing them does not keep a model idle."""
        self._note(report)
        assignment = Assignment()
        with logging_errors():
            self._claim(assignment, ahead=False)
        return assignment

    def store_and_claim(self, report: LoopReport) -> Assignment:
        self._note(report)
        assignment, was_busy = Assignment(), bool(self._held)
        with logging_errors():
            self._store(wait=False)
        with logging_errors():
            assignment.drop = self._unwanted()
        with logging_errors():
            self._claim(assignment, ahead=True)
        if was_busy and not self._held:
            self._on_idle()
        return assignment

    def close(self, report: LoopReport) -> None:
        """Store what is left at shutdown.

        A run that cannot be stored is taken back after its lease.
        """
        self._note(report)
        self._unreturned += [each for each in self._unstored if each.log.status == "cancelled"]
        self._unstored = [each for each in self._unstored if each.log.status != "cancelled"]
        with logging_errors():
            self._store(wait=True)

    def _note(self, report: LoopReport) -> None:
        self._unstored += report.finished
        self._unreturned += report.returned
        self._waiting = report.waiting
        self._successors |= report.successors
        self._standby -= {claim.key for claim in report.successors.values()}

    def _store(self, *, wait: bool) -> None:
        try:
            for write, ended in ((self._finish, self._unstored), (_hand_back, self._unreturned)):
                for workspace_id, some in self._by_workspace(ended).items():
                    try:
                        write(workspace_id, some, wait)
                    except Busy:
                        continue
                    except NotFound:
                        logger.info("Workspace %s was deleted during its runs.", workspace_id)
                    for each in some:
                        self._forget(_key(each))
        finally:
            self._unstored = [each for each in self._unstored if _key(each) in self._held]
            self._unreturned = [each for each in self._unreturned if _key(each) in self._held]

    def _finish(self, workspace_id: UUID, finished: Sequence[FinishedRun], wait: bool) -> None:
        """Store a batch.

        If the database refuses it, store each result alone to find the bad one.
        """
        try:
            self._write(workspace_id, finished, wait)
        except (Busy, NotFound, *OUTAGE):
            raise
        except Exception:
            if len(finished) > 1:
                for each in finished:
                    self._finish(workspace_id, [each], wait)
                return
            logger.exception("The result of run %s cannot be stored.", finished[0].run_id)
            reason = "The run's result could not be stored. The server's log has the cause."
            self._write(workspace_id, [FinishedRun(*_key(finished[0]), errored_log(reason))], wait)

    def _write(self, workspace_id: UUID, finished: Sequence[FinishedRun], wait: bool) -> None:
        """Store the runs and start their successors in one transaction, so that caps stay exact."""
        successors = [claim for each in finished if (claim := self._successors.get(_key(each)))]
        with locked(workspace_id, wait=wait):
            mark_started(workspace_id, successors)
            store_logs(workspace_id, still_held(workspace_id, finished))

    def _forget(self, key: ClaimKey) -> None:
        del self._held[key]
        self._successors.pop(key, None)
        self._standby.discard(key)
        self._dropped.discard(key)

    def _by_workspace(self, finished: Sequence[FinishedRun]) -> dict[UUID, list[FinishedRun]]:
        groups = defaultdict(list)
        for each in finished:
            groups[self._held[_key(each)].lane.workspace_id].append(each)
        return groups

    def _claim(self, assignment: Assignment, *, ahead: bool) -> None:
        # A provider's lasting refusal must be stored, to stop its suite run, before more is
        # claimed.
        stopped = {
            self._held[_key(e)].lane.workspace_id for e in self._unstored if e.log.refusing_provider
        }
        was_idle = not self._held
        # Results that wait for a busy workspace take no slot, up to as many again.
        room = self._concurrency - len(self._held) + len(self._standby)
        room += min(len(self._unstored), self._concurrency)
        if room <= 0:
            # Runs that wait for a rate limit lend their slots to other workspaces.
            room += min(sum(self._waiting.values()), self._concurrency)
            stopped |= self._waiting.keys()
        if room <= 0:
            return
        batch = claim_runs(
            room,
            room_for_suspect=not any(claim.suspect for claim in self._held.values()),
            ended=[each for each in self._unstored if _key(each) not in self._successors],
            standby=self._standby_wanted() if ahead else {},
            skip=stopped,
        )
        self._held |= {claim.key: claim for claim in (*batch.claims, *batch.standby)}
        self._standby |= {claim.key for claim in batch.standby}
        assignment.play = [*batch.claims, *batch.standby]
        may_claim_ahead = len(batch.claims) >= _FEWEST_FOR_STANDBY
        assignment.ask_again = (batch.more or may_claim_ahead) and len(batch.claims) < room
        if was_idle and len(batch.claims) == room:
            wake_workers()  # This worker is full, so another may find work too.

    def _standby_wanted(self) -> dict[UUID, int]:
        """Counts by lane the runs in flight that have no standby run to follow them."""
        active = self._held.keys() - self._standby - set(map(_key, self._unstored))
        playing = Counter(self._held[key].lane.id for key in active)
        waiting = Counter(self._held[key].lane.id for key in self._standby)
        return {
            lane_id: count - waiting[lane_id]
            for lane_id, count in playing.items()
            if count >= _FEWEST_FOR_STANDBY
        }

    def _unwanted(self) -> list[ClaimKey]:
        wanted = self._held.keys() - self._dropped
        if not wanted or time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _LOOK_FOR_UNWANTED_EVERY_SECONDS
        unwanted = list(leases.unwanted(wanted))
        self._dropped.update(unwanted)
        return unwanted


def _key(finished: FinishedRun) -> ClaimKey:
    return finished.run_id, finished.token


def _hand_back(workspace_id: UUID, runs: Sequence[FinishedRun], wait: bool) -> None:
    leases.hand_back(workspace_id, runs, wait=wait)
