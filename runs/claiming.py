"""Hands queued runs to a worker, in fair turns and within every cap.

Caps and money are counted in the database under the workspace's lock, so they hold across
workers. A run takes a slot on each provider that it needs, and makes one call at a time.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any
from uuid import UUID

from django.db.models import Count, QuerySet
from django.utils import timezone

from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine.log import Ending
from engine.schema.spec import Spec
from runs.agents.attachments import room_for_runs
from runs.finishing import HELD, Finished, errored_log, store_logs
from runs.leases import SUSPECT_AFTER_LOSSES, lease_end
from runs.models import Lane, Run
from runs.world import Reach
from workspaces import wallet
from workspaces.errors import NotFound
from workspaces.ids import new_id
from workspaces.models import Workspace
from workspaces.scoping import Busy, locked

logger = logging.getLogger(__name__)

_REFUSED_AT_ONCE = 1000
# Under a rate limit, only as many runs are in flight as can all have a call within this time.
_LONGEST_LINE_SECONDS = 20


@dataclass(frozen=True)
class Claim:
    run_id: UUID
    token: UUID
    reach: Reach
    lane: Lane
    spec: Spec
    case: dict[str, Any]
    baseline: Any
    budget: int | None
    suspect: bool


@dataclass
class Haul:
    claims: list[Claim]
    room_for_suspect: bool
    more: bool = False
    """Claiming again at once may yield more."""


def claim_runs(room: int, *, room_for_suspect: bool, ended: Sequence[Finished] = ()) -> Haul:
    """Up to `room` runs, levelling the number that each waiting workspace has in flight.

    The runs that have `ended` take no slot, although their results are not stored yet.
    """
    haul = Haul([], room_for_suspect)
    # Read through the small index of claimed runs, which does not start with the workspace.
    claimed = Run.everywhere.filter(lease_until__isnull=False)
    if ended:
        claimed = claimed.exclude(
            id__in=[each.run_id for each in ended], claim_token__in={each.token for each in ended}
        )
    waiting = list(set(Lane.everywhere.filter(state="open").values_list("workspace_id", flat=True)))
    in_flight: Counter[UUID] = Counter()
    if len(waiting) > 1:
        in_flight.update(claimed.values_list("workspace_id", flat=True))
        random.shuffle(waiting)
        waiting.sort(key=in_flight.__getitem__)
    others = sum(in_flight[workspace_id] for workspace_id in waiting)
    for place, workspace_id in enumerate(waiting):
        free = room - len(haul.claims)
        if free <= 0:
            break
        level = ceil((free + others) / (len(waiting) - place))
        others -= in_flight[workspace_id]
        share = max(1, min(free, level - in_flight[workspace_id]))
        before = len(haul.claims)
        try:
            with locked(workspace_id, wait=False) as workspace:
                _Share(workspace, haul, claimed).claim(share)
        except Exception as error:
            # Nothing was committed, and one workspace's trouble holds up no other.
            del haul.claims[before:]
            if not isinstance(error, Busy | NotFound):
                logger.exception("Claiming for workspace %s failed.", workspace_id)
        haul.more |= len(haul.claims) - before == share
    return haul


class _Share:
    """One workspace's part of a claim."""

    def __init__(self, workspace: Workspace, haul: Haul, claimed: QuerySet[Run]) -> None:
        self.workspace, self.haul = workspace, haul
        self.reach = Reach.of(workspace)
        self.wallet = wallet.wallet_of(workspace.id)
        self.agent_room = room_for_runs(workspace.id)
        self.in_flight = 0
        self.on_provider: Counter[str] = Counter()
        self.on_lane: Counter[UUID | None] = Counter()
        groups = claimed.values_list("workspace_id", "lane_id", "providers").annotate(Count("id"))
        for workspace_id, lane_id, providers, count in groups:
            if workspace_id == workspace.id:
                self._count(lane_id, providers.split(","), count)

    def claim(self, share: int) -> None:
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

    def _claim_lane(self, lane: Lane, share: int, budget: int | None) -> int:
        if lane.stop_reason:
            return self._refuse(lane, lane.stop_reason, "error")
        count, deposit = min(share, *self._slots(lane)), 0
        if self.wallet and budget and lane.providers:
            if reason := wallet.shortfall(self.wallet, budget):
                return self._refuse(lane, reason, "budget")
            if self.wallet.wanted_until > time.time():
                return 0
            count, deposit = (
                min(count, (self.wallet.balance - self.wallet.reserved) // budget),
                budget,
            )
        if count <= 0:
            return 0

        token = new_id()
        claims = [
            Claim(run_id, token, self.reach, lane, spec, case, baseline, budget, suspect)
            for run_id, spec, case, baseline, suspect in self._next_runs(lane, count)
        ]
        Run.objects.by_id(self.workspace.id, [claim.run_id for claim in claims]).update(
            status="running",
            started_at=timezone.now(),
            claim_token=token,
            lease_until=lease_end(),
            reserved=deposit,
        )
        if self.wallet:
            wallet.reserve(self.workspace.id, deposit * len(claims))
            self.wallet.reserved += deposit * len(claims)
        self._count(lane.id, lane.providers, len(claims))
        self.haul.claims += claims
        return len(claims)

    def _next_runs(self, lane: Lane, count: int) -> list[tuple[UUID, Spec, Any, Any, bool]]:
        queued = self._queued(lane)
        if not self.haul.room_for_suspect:
            queued = queued.filter(losses__lt=SUSPECT_AFTER_LOSSES)
        rows = queued.values_list(
            "id", "spec_hash", "losses", "case_name", "result__snapshot__body", "result__baseline"
        )[:count]
        if not rows and self.haul.room_for_suspect:
            self._mark_drained(lane)
        runs = []
        for run_id, spec_hash, losses, name, body, baseline in rows:
            suspect = losses >= SUSPECT_AFTER_LOSSES
            if self.haul.room_for_suspect or not suspect:
                spec = load_spec(self.workspace.id, spec_hash)
                runs.append((run_id, spec, {"name": name, **body}, baseline, suspect))
            if suspect:
                self.haul.room_for_suspect, self.haul.more = False, True
        return runs

    def _slots(self, lane: Lane) -> list[int]:
        """The room left under each cap that applies."""
        slots = [_room(self.workspace, self.in_flight)]
        if lane.assistant_id in self.agent_room:
            slots.append(self.agent_room[lane.assistant_id] - self.on_lane[lane.id])
        for name in lane.providers:
            if provider := self.reach.providers.get(name):
                paused = provider.paused_until > time.time()
                slots.append(0 if paused else _room(provider, self.on_provider[name]))
        return slots

    def _refuse(self, lane: Lane, reason: str, ending: Ending) -> int:
        log = errored_log(reason, ending)
        runs = self._queued(lane).values(*HELD)[:_REFUSED_AT_ONCE]
        store_logs(self.workspace.id, [(run, log) for run in runs])
        if runs:
            self.haul.more = True
        else:
            self._mark_drained(lane)
        return 0

    def _queued(self, lane: Lane) -> Any:
        return Run.objects.of(self.workspace).filter(lane=lane, status="queued").order_by("id")

    def _mark_drained(self, lane: Lane) -> None:
        Lane.objects.by_id(self.workspace.id, [lane.id]).update(state="drained")

    def _count(self, lane_id: UUID | None, providers: Any, runs: int) -> None:
        self.in_flight += runs
        self.on_lane[lane_id] += runs
        self.on_provider.update(dict.fromkeys(providers, runs))


def _room(capped: Any, in_flight: int) -> int:
    """`capped` is a workspace or a provider."""
    caps = [capped.max_concurrency or 2**31]
    if capped.requests_per_minute:
        caps.append(ceil(capped.requests_per_minute * _LONGEST_LINE_SECONDS / 60))
    return int(min(caps) - in_flight)
