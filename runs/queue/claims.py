"""Hands queued runs to a worker, in fair turns and within every cap.

Caps and money are counted in the database under the workspace's lock, so they hold across
workers. A run takes a slot on each provider that it needs, and makes one call at a time.

While a cap is reached, a worker also claims standby runs. They stay `queued` under a lease, hold
their money but no slot, and start only in the slot of a run of their lane that has just ended.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from math import ceil
from typing import Any
from uuid import UUID

from django.db.models import Count, QuerySet
from django.utils import timezone

from assistants.models import Assistant, Provider
from assistants.snapshots import load_spec
from engine.logs.run_log import Ending
from engine.schema.spec import Spec
from runs.agents.attachments import room_for_runs
from runs.environment import WorkspaceResources
from runs.models import Lane, Run
from runs.queue.leases import SUSPECT_AFTER_LOSSES, lease_end
from runs.queue.pacing import LONGEST_LINE_SECONDS
from runs.results.store import FinishedRun, HeldRun, errored_log, store_logs
from workspaces import wallet
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound
from workspaces.ids import new_id
from workspaces.models import Workspace

logger = logging.getLogger(__name__)

_REFUSED_AT_ONCE = 200


@dataclass(frozen=True)
class Claim:
    run_id: UUID
    token: UUID
    resources: WorkspaceResources
    lane: Lane
    spec: Spec
    case: dict[str, Any]
    baseline: Any
    budget: int | None
    suspect: bool
    standby: bool
    regrade_source: UUID | None = None
    """If set, that run's conversation is graded again and nothing is played."""

    @property
    def key(self) -> tuple[UUID, UUID]:
        return self.run_id, self.token


@dataclass
class ClaimBatch:
    claims: list[Claim]
    room_for_suspect: bool
    standby: list[Claim] = field(default_factory=list)
    more: bool = False
    """Claiming again at once may yield more."""


def claim_runs(
    room: int,
    *,
    room_for_suspect: bool,
    ended: Sequence[FinishedRun],
    standby: Mapping[UUID, int],
    skip: Set[UUID],
) -> ClaimBatch:
    """Claim up to `room` runs, levelling the number that each waiting workspace has in flight.

    The runs that have `ended` take no slot, although their results are not stored yet. `standby`
    says by lane how many standby runs are wanted, and the workspaces in `skip` get nothing.
    """
    batch = ClaimBatch([], room_for_suspect)
    # This reads through the small index of claimed runs, which does not start with the workspace.
    claimed = Run.everywhere.filter(lease_until__isnull=False).exclude(status="queued")
    if ended:
        claimed = claimed.exclude(
            id__in=[each.run_id for each in ended], claim_token__in={each.token for each in ended}
        )
    open_lanes = Lane.everywhere.filter(state="open")
    waiting = list(set(open_lanes.values_list("workspace_id", flat=True)) - skip)
    in_flight: Counter[UUID] = Counter()
    if len(waiting) > 1:
        in_flight.update(claimed.values_list("workspace_id", flat=True))
        random.shuffle(waiting)
        waiting.sort(key=in_flight.__getitem__)
    others = sum(in_flight[workspace_id] for workspace_id in waiting)
    for place, workspace_id in enumerate(waiting):
        free = room - len(batch.claims)
        if free <= 0:
            break
        level = ceil((free + others) / (len(waiting) - place))
        others -= in_flight[workspace_id]
        share = max(1, min(free, level - in_flight[workspace_id]))
        before, standby_before = len(batch.claims), len(batch.standby)
        try:
            with locked(workspace_id, wait=False) as workspace:
                _WorkspaceClaim(workspace, batch, claimed).claim(share, standby)
        except Exception as error:
            # Nothing was committed, and one workspace's trouble holds up no other.
            del batch.claims[before:], batch.standby[standby_before:]
            if not isinstance(error, Busy | NotFound):
                logger.exception("Claiming for workspace %s failed.", workspace_id)
        batch.more |= len(batch.claims) - before == share
    return batch


def mark_started(workspace_id: UUID, claims: Sequence[Claim]) -> None:
    """Records that standby runs have taken a slot. The caller holds the lock."""
    if claims:
        runs = Run.objects.by_id(workspace_id, [claim.run_id for claim in claims])
        ours = runs.filter(status="queued", claim_token__in={claim.token for claim in claims})
        ours.update(status="running", started_at=timezone.now())


class _WorkspaceClaim:
    """Claims runs for one workspace, whose lock the caller holds."""

    def __init__(self, workspace: Workspace, batch: ClaimBatch, claimed: QuerySet[Run]) -> None:
        self.workspace, self.batch = workspace, batch
        self.resources = WorkspaceResources.of(workspace)
        self.wallet = wallet.wallet_of(workspace.id)
        self.agent_room = room_for_runs(workspace.id)
        self.in_flight = 0
        self.on_provider: Counter[str] = Counter()
        self.on_lane: Counter[UUID | None] = Counter()
        groups = claimed.values_list("workspace_id", "lane_id", "providers").annotate(Count("id"))
        for workspace_id, lane_id, providers, count in groups:
            if workspace_id == workspace.id:
                self._count(lane_id, providers.split(","), count)

    def claim(self, share: int, standby: Mapping[UUID, int]) -> None:
        lanes = list(Lane.objects.of(self.workspace).filter(state="open").order_by("id"))
        # A single case that someone is watching goes ahead of a suite that is under way.
        lanes.sort(key=lambda lane: self.on_lane[lane.id])
        assistants = Assistant.objects.by_id(self.workspace.id, {one.assistant_id for one in lanes})
        budgets = dict(assistants.values_list("id", "run_budget"))
        taken = 0
        for lane in lanes:
            if taken < share:
                budget = wallet.run_budget(self.wallet, budgets.get(lane.assistant_id))
                taken += self._claim_lane(lane, share - taken, budget)
                # A slot that another lane waits for must not be promised to this one.
                if len(lanes) == 1 and taken < share:
                    self._claim_standby(lane, standby.get(lane.id, 0), budget)

    def _claim_lane(self, lane: Lane, share: int, budget: int | None) -> int:
        if lane.stop_reason:
            return self._refuse(lane, lane.stop_reason, "error")
        count, deposit = min(share, *self._slots(lane)), 0
        if self.wallet and budget and lane.providers:
            if reason := wallet.shortfall(self.wallet, budget):
                if self._queued(lane).exists():
                    wallet.note_ran_out(self.workspace.id)
                return self._refuse(lane, reason, "budget")
            if self.wallet.wanted_until > time.time():
                return 0
            count, deposit = (
                min(count, (self.wallet.balance - self.wallet.reserved) // budget),
                budget,
            )
        if count <= 0:
            return 0
        claims = self._take(lane, count, budget, deposit, standby=False)
        self._count(lane.id, lane.providers, len(claims))
        self.batch.claims += claims
        return len(claims)

    def _claim_standby(self, lane: Lane, count: int, budget: int | None) -> None:
        """Claim standby runs, but only while a cap is exactly reached and money is plentiful."""
        providers = (self.resources.providers.get(name) for name in lane.providers)
        is_paused = any(each and each.paused_until > time.time() for each in providers)
        if count <= 0 or lane.stop_reason or is_paused or min(self._slots(lane)) != 0:
            return
        deposit = 0
        if self.wallet and budget and lane.providers:
            deposit, free = budget, self.wallet.balance - self.wallet.reserved
            if self.wallet.wanted_until > time.time() or free < 2 * count * deposit:
                return
        self.batch.standby += self._take(lane, count, budget, deposit, standby=True)

    def _take(
        self, lane: Lane, count: int, budget: int | None, deposit: int, *, standby: bool
    ) -> list[Claim]:
        token = new_id()
        claims = [
            Claim(
                id,
                token,
                self.resources,
                lane,
                spec,
                case,
                baseline,
                budget,
                suspect,
                standby,
                source,
            )
            for id, spec, case, baseline, suspect, source in self._next_runs(lane, count, standby)
        ]
        started = {} if standby else {"status": "running", "started_at": timezone.now()}
        Run.objects.by_id(self.workspace.id, [claim.run_id for claim in claims]).update(
            claim_token=token, lease_until=lease_end(), reserved=deposit, **started
        )
        if self.wallet:
            wallet.reserve(self.workspace.id, deposit * len(claims))
            self.wallet.reserved += deposit * len(claims)
        return claims

    def _next_runs(
        self, lane: Lane, count: int, standby: bool
    ) -> list[tuple[UUID, Spec, Any, Any, bool, UUID | None]]:
        queued = self._queued(lane)
        if standby or not self.batch.room_for_suspect:
            queued = queued.filter(losses__lt=SUSPECT_AFTER_LOSSES)
        rows = queued.values_list(
            *("id", "spec_hash", "losses", "case_name", "regrade_source"),
            *("result__snapshot__body", "result__baseline"),
        )[:count]
        if not rows and self.batch.room_for_suspect and not standby:
            self._mark_drained(lane)
        runs = []
        for run_id, spec_hash, losses, name, source, body, baseline in rows:
            suspect = losses >= SUSPECT_AFTER_LOSSES
            if self.batch.room_for_suspect or not suspect:
                spec = load_spec(self.workspace.id, spec_hash)
                runs.append((run_id, spec, {"name": name, **body}, baseline, suspect, source))
            if suspect:
                self.batch.room_for_suspect, self.batch.more = False, True
        return runs

    def _slots(self, lane: Lane) -> list[int]:
        """List the room left under each cap that applies."""
        slots = [_room(self.workspace, self.in_flight)]
        if lane.assistant_id in self.agent_room:
            slots.append(self.agent_room[lane.assistant_id] - self.on_lane[lane.id])
        for name in lane.providers:
            if provider := self.resources.providers.get(name):
                paused = provider.paused_until > time.time()
                slots.append(0 if paused else _room(provider, self.on_provider[name]))
        return slots

    def _refuse(self, lane: Lane, reason: str, ending: Ending) -> int:
        log = errored_log(reason, ending)
        runs = HeldRun.read(self._queued(lane)[:_REFUSED_AT_ONCE])
        store_logs(self.workspace.id, [(run, log) for run in runs])
        if runs:
            self.batch.more = True
        else:
            self._mark_drained(lane)
        return 0

    def _queued(self, lane: Lane) -> QuerySet[Run]:
        queued = Run.objects.of(self.workspace).filter(lane=lane, status="queued")
        return queued.filter(claim_token=None).order_by("id")

    def _mark_drained(self, lane: Lane) -> None:
        Lane.objects.by_id(self.workspace.id, [lane.id]).update(state="drained")

    def _count(self, lane_id: UUID | None, providers: Any, runs: int) -> None:
        self.in_flight += runs
        self.on_lane[lane_id] += runs
        self.on_provider.update(dict.fromkeys(providers, runs))


def _room(capped: Workspace | Provider, in_flight: int) -> int:
    """Return how many more runs the workspace or provider allows in flight."""
    caps = [capped.max_concurrency or 2**31]
    if capped.requests_per_minute:
        caps.append(ceil(capped.requests_per_minute * LONGEST_LINE_SECONDS / 60))
    return int(min(caps) - in_flight)
