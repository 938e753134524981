"""Does the broker's database work: it writes requests, reads answers, and notices absences."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from runs.agents.attachments import able_to_serve, attached_to
from runs.models import AgentTurn, Attachment
from runs.queue.leases import lease_end
from workspaces.db.bulk import insert_rows
from workspaces.ids import new_id

# This is long enough for a client to find a restarted server. A suite's runs share one such wait.
_GRACE_SECONDS = 3
_PRESENCE_CHECK_SECONDS = 0.5
_WENT_AWAY = (
    "The attached agent went away during this turn. The turn was not played again, since its "
    "tools may have acted."
)
_OPTIONS = {
    "agent": "--agent MODULE:OBJECT",
    "sandbox": "--sandbox MODULE:CLASS",
    "checks": "--checks MODULE",
}


class Route(NamedTuple):
    """Says which attached processes may answer a request."""

    workspace_id: UUID
    assistant_id: UUID
    revision: str
    needs: str
    """The process must serve all of these parts, which are listed between commas."""


@dataclass(frozen=True, eq=False)
class ClientRequest:
    id: UUID
    route: Route
    run_id: UUID
    number: int
    body: bytes
    kept_for: UUID | None
    """This process holds the run's state, so no other gets the request while it is attached."""


@dataclass(frozen=True)
class ClientResponse:
    answer: dict[str, Any] | None = None
    served_by: UUID | None = None
    error: str = ""


class _Absence(NamedTuple):
    since: float
    last_noticed: float


class RequestTable:
    """Keeps one broker's rows. Each step may be repeated, so an outage loses nothing."""

    def __init__(self) -> None:
        self._id = new_id()
        self._posted: set[UUID] = set()
        self._absences: dict[Route, _Absence] = {}
        self._presence_check_due = self._renewal_due = 0.0

    @property
    def has_requests(self) -> bool:
        return bool(self._posted)

    def exchange(self, wanted: Sequence[ClientRequest]) -> dict[ClientRequest, ClientResponse]:
        """Make the table hold the `wanted` requests and no others, and return those that ended."""
        by_id = {request.id: request for request in wanted}
        if over := self._posted - by_id.keys():
            self._own_rows().filter(id__in=over).delete()
            self._posted -= over
        ended = self._check_routes(wanted)
        # Answers are read last, so that one counts even if its process left right afterwards.
        answered = self._own_rows().filter(answered=True).values_list("id", "answer", "taken_by")
        ended |= {
            by_id[id]: ClientResponse(answer, by) for id, answer, by in answered if id in by_id
        }
        if self._posted and self._renewal_due <= monotonic():
            self._renew()
        return ended

    def _check_routes(self, wanted: Sequence[ClientRequest]) -> dict[ClientRequest, ClientResponse]:
        now, ended = monotonic(), {}
        if checks_presence := self._presence_check_due <= now:
            self._presence_check_due = now + _PRESENCE_CHECK_SECONDS
            self._absences = {
                route: absence
                for route, absence in self._absences.items()
                if now - absence.last_noticed < _GRACE_SECONDS
            }
        routes = defaultdict(list)
        for request in wanted:
            if checks_presence or request.id not in self._posted:
                routes[request.route].append(request)
        # This is read before the attachments, so that a new one is not taken for gone.
        takers = dict(self._own_rows().values_list("id", "taken_by")) if checks_presence else {}
        for route, requests in routes.items():
            attached = list(attached_to(route.workspace_id, route.assistant_id))
            here = {one.id for one in attached}
            untaken = []
            for request in requests:
                if (taker := takers.get(request.id)) is None:
                    untaken.append(request)
                elif taker not in here:
                    ended[request] = ClientResponse(error=_went_away_message(route))
            if able_to_serve(attached, route.revision, route.needs):
                self._absences.pop(route, None)
                # A row can be missing if its lease ran out while the database was away.
                sent = takers if checks_presence else self._posted
                self._send(route, [request for request in untaken if request.id not in sent])
            elif self._absent_for(route, now) >= _GRACE_SECONDS:
                ended |= dict.fromkeys(
                    untaken, ClientResponse(error=_not_attached_message(route, attached))
                )
        return ended

    def _absent_for(self, route: Route, now: float) -> float:
        since = self._absences[route].since if route in self._absences else now
        self._absences[route] = _Absence(since, now)
        return now - since

    def _send(self, route: Route, requests: Collection[ClientRequest]) -> None:
        if not requests:
            return
        rows = [
            {
                "id": request.id,
                "run_id": request.run_id,
                "number": request.number,
                "kept_for": request.kept_for,
                "size": len(request.body),
                "request": request.body,
            }
            for request in requests
        ]
        # If the write fails, the next presence check finds out whether it happened.
        self._posted.update(request.id for request in requests)
        with transaction.atomic():
            insert_rows(
                AgentTurn,
                route.workspace_id,
                rows,
                assistant_id=route.assistant_id,
                revision=route.revision,
                needs=route.needs,
                broker_id=self._id,
                lease_until=lease_end(),
            )

    def _renew(self) -> None:
        with transaction.atomic():
            free = self._own_rows().select_for_update(skip_locked=True).values_list("id", flat=True)
            self._own_rows().filter(id__in=list(free)).update(lease_until=lease_end())
        self._renewal_due = monotonic() + settings.LEASE_SECONDS / 3

    def _own_rows(self) -> QuerySet[AgentTurn]:
        return AgentTurn.everywhere.filter(broker_id=self._id)


def _went_away_message(route: Route) -> str:
    if "agent" in route.needs:
        return _WENT_AWAY
    return f"The process with the attached {route.needs} went away before it answered."


def _not_attached_message(route: Route, attached: Sequence[Attachment]) -> str:
    parts = route.needs.split(",")
    what = " with a ".join(parts).replace("checks", "module of checks")
    options = " ".join(_OPTIONS[part] for part in parts)
    how = f"`greenroom attach {options.removeprefix('--agent ')}`"
    if not route.revision:
        test = "" if parts == ["agent"] else f", or run `greenroom test {options}`"
        return f"No {what} is attached. Start one with {how}{test}."
    revisions = sorted({one.revision for one in attached if set(parts) <= set(one.serves)})
    others = ", ".join(f'"{name}"' for name in revisions[:5])
    instead = f", only at {others}" if others else ""
    return (
        f'No {what} is attached at revision "{route.revision}"{instead}. Start that revision with '
        f"{how}, or test your own code with `greenroom test {options}`."
    )
