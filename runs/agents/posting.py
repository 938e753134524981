"""The switchboard's database work: turns out, answers in, and who is there to give them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from runs.agents.attachments import present, serving
from runs.models import AgentTurn, Attachment
from runs.queue.leases import lease_end
from workspaces.db.bulk import insert_rows
from workspaces.ids import new_id

# Long enough for a client to find a restarted server. A suite's runs share one such wait.
_GRACE_SECONDS = 3
_ROLL_CALL_SECONDS = 0.5
_WENT_AWAY = (
    "The attached agent went away during this turn. The turn was not played again, since its "
    "tools may have acted."
)


class Route(NamedTuple):
    workspace_id: UUID
    assistant_id: UUID
    revision: str


@dataclass(frozen=True, eq=False)
class Ticket:
    id: UUID
    route: Route
    run_id: UUID
    number: int
    request: bytes
    kept_for: UUID | None


@dataclass(frozen=True)
class Outcome:
    answer: dict[str, Any] | None = None
    served_by: UUID | None = None
    refusal: str = ""


class _Absence(NamedTuple):
    since: float
    last_noticed: float


class Post:
    """Each step may be repeated, so an exchange that an outage cut short is simply made again."""

    def __init__(self) -> None:
        self._id = new_id()
        self._posted: set[UUID] = set()
        self._absences: dict[Route, _Absence] = {}
        self._roll_call_due = self._renewal_due = 0.0

    @property
    def has_turns(self) -> bool:
        return bool(self._posted)

    def exchange(self, wanted: Sequence[Ticket]) -> dict[Ticket, Outcome]:
        """Make the table hold the `wanted` turns and no others, and tell which have ended."""
        by_id = {ticket.id: ticket for ticket in wanted}
        if over := self._posted - by_id.keys():
            self._mine().filter(id__in=over).delete()
            self._posted -= over
        ended = self._check_routes(wanted)
        # Read last, so that an answer counts even if its agent left right after giving it.
        answered = self._mine().filter(answered=True).values_list("id", "answer", "taken_by")
        ended |= {by_id[id]: Outcome(answer, by) for id, answer, by in answered if id in by_id}
        if self._posted and self._renewal_due <= monotonic():
            self._renew()
        return ended

    def _check_routes(self, wanted: Sequence[Ticket]) -> dict[Ticket, Outcome]:
        now, ended = monotonic(), {}
        if roll_call := self._roll_call_due <= now:
            self._roll_call_due = now + _ROLL_CALL_SECONDS
            self._absences = {
                route: absence
                for route, absence in self._absences.items()
                if now - absence.last_noticed < _GRACE_SECONDS
            }
        routes = defaultdict(list)
        for ticket in wanted:
            if roll_call or ticket.id not in self._posted:
                routes[ticket.route].append(ticket)
        # Read before the attachments, so that one which has just arrived is not taken for gone.
        takers = dict(self._mine().values_list("id", "taken_by")) if roll_call else {}
        for route, tickets in routes.items():
            attached = list(present(route.workspace_id, route.assistant_id))
            here = {one.id for one in attached}
            untaken = []
            for ticket in tickets:
                if (taker := takers.get(ticket.id)) is None:
                    untaken.append(ticket)
                elif taker not in here:
                    ended[ticket] = Outcome(refusal=_WENT_AWAY)
            if serving(attached, route.revision):
                self._absences.pop(route, None)
                # A row can be missing if its lease ran out while the database was away.
                sent = takers if roll_call else self._posted
                self._send(route, [ticket for ticket in untaken if ticket.id not in sent])
            elif self._absent_for(route, now) >= _GRACE_SECONDS:
                ended |= dict.fromkeys(untaken, Outcome(refusal=_nobody(route, attached)))
        return ended

    def _absent_for(self, route: Route, now: float) -> float:
        since = self._absences[route].since if route in self._absences else now
        self._absences[route] = _Absence(since, now)
        return now - since

    def _send(self, route: Route, tickets: Collection[Ticket]) -> None:
        if not tickets:
            return
        rows = [
            {
                "id": ticket.id,
                "run_id": ticket.run_id,
                "number": ticket.number,
                "kept_for": ticket.kept_for,
                "size": len(ticket.request),
                "request": ticket.request,
            }
            for ticket in tickets
        ]
        # Noted first: if the write fails, the next roll call finds out whether it happened.
        self._posted.update(ticket.id for ticket in tickets)
        with transaction.atomic():
            insert_rows(
                AgentTurn,
                route.workspace_id,
                rows,
                assistant_id=route.assistant_id,
                revision=route.revision,
                switchboard_id=self._id,
                lease_until=lease_end(),
            )

    def _renew(self) -> None:
        with transaction.atomic():
            free = self._mine().select_for_update(skip_locked=True).values_list("id", flat=True)
            self._mine().filter(id__in=list(free)).update(lease_until=lease_end())
        self._renewal_due = monotonic() + settings.LEASE_SECONDS / 3

    def _mine(self) -> QuerySet[AgentTurn]:
        return AgentTurn.everywhere.filter(switchboard_id=self._id)


def _nobody(route: Route, attached: Sequence[Attachment]) -> str:
    how = "`greenroom attach MODULE:OBJECT`"
    if not route.revision:
        return f"No agent is attached. Start one with {how}."
    others = ", ".join(f'"{name}"' for name in sorted({one.revision for one in attached})[:5])
    instead = f", only at {others}" if others else ""
    return (
        f'No agent is attached at revision "{route.revision}"{instead}. Start that revision with '
        f"{how}, or test your own code with `greenroom test --agent MODULE:OBJECT`."
    )
