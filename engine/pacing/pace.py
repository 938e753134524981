"""Decides when the next call to a rate-limited model may go. It has no clock and does no I/O.

Three things hold a call back:

- After a refusal there is a pause, for as long as the provider asked or else a growing time.
- Calls are spaced at the rate that the provider accepted between its recent refusals. The rate
  rises while nothing is refused, so a limit that was raised or misjudged is found again.
- A quota from the headers is taken to refill evenly until its reset, and is not overdrawn.

Nothing here assumes that a limit is counted by the minute.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine import limits
from engine.pacing.hints import Quota

# The rate is measured over this many of the latest refusals.
_MARKS = 8
# After a refusal, calls go at this share of the measured rate. The share then grows by `_GROWTH`
# each time that as much is sent as the measure covered.
_GAIN, _GROWTH = 0.97, 2
_CALLS_IN_A_LONG_PAUSE = 5
# With no measure yet, calls resume this share of the pause apart, and then ever closer.
_FIRST_GAP = 0.01
# Refusals that do not depend on the rate cannot push it below this share of the best measure.
_LOWEST_SHARE = 0.5
_FIRST_PAUSE_SECONDS = 0.15
_SHORTEST_PAUSE_SECONDS = 0.01
# While refusals go on, each pause is a share of the time that they have lasted. The larger share
# applies to short pauses for which the provider stated no time.
_BACKOFF, _LEAST_BACKOFF = 0.35, 0.1
_LONGEST_BACKOFF_SECONDS = 8
_LONGEST_GAP_SECONDS = 60
# Tests leave this share of a quota to production calls, but no more than refills in this time.
_HEADROOM, _HEADROOM_SECONDS = 0.1, 6
# Tests stand back for this long after the moment at which a production call may go.
_RIGHT_OF_WAY_SECONDS = 0.25
_FORGOTTEN_AFTER_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Ticket:
    """Records one attempt. `size` is a rough count of the request's tokens."""

    sent_at: float
    size: int
    totals: tuple[int, int] | None = None
    """These are the pace's calls and size with this attempt, or None if it was not paced."""


@dataclass
class Mark:
    """Records when a series of refusals began, and the size that was accepted before it."""

    at: float
    size: int


@dataclass
class Reading:
    """Holds a quota as of one attempt, with the pace's totals at that moment."""

    at: float
    limit: float
    remaining: float
    reset: float
    calls: int
    size: int


@dataclass
class Pace:
    """Holds what all processes know of one model's limits at one provider."""

    calls: int = 0
    size: int = 0
    marks: list[Mark] = field(default_factory=list)
    best_rate: float = 0
    readings: dict[str, Reading] = field(default_factory=dict)
    tokens_per_size: dict[str, float] = field(default_factory=dict)
    asked_at: float = 0
    refused_at: float = 0
    answered_at: float = 0
    paused_until: float = 0
    stated_pause: float = 0
    next_call_at: float = 0
    production_until: float = 0
    # The first call after a pause goes alone for this long, in case it is refused too.
    probe_seconds: float = 0

    def admit(
        self, now: float, size: int, *, production: bool = False, spaced: bool = True
    ) -> Ticket | float:
        """Count a call that may go now and return its ticket, or return the seconds to wait."""
        if now - max(self.asked_at, self.paused_until) > _FORGOTTEN_AFTER_SECONDS:
            self.marks, self.best_rate = [], 0  # Idle time says nothing about the rate.
        self.asked_at = now
        due = max(
            self.paused_until,
            self.next_call_at if spaced else 0,
            0 if production else self.production_until,
            *(self._refilled_at(name, size, production) for name in self.readings),
        )
        if due > now:
            if production:
                self.production_until = max(self.production_until, due + _RIGHT_OF_WAY_SECONDS)
            return due - now
        gap = min(self._gap(size), _LONGEST_GAP_SECONDS)
        # A call that is a little late does not delay the next, and no debt grows without bound.
        start = min(max(self.next_call_at, self.paused_until, now - gap / 2), now + gap)
        self.next_call_at = max(start + gap, now + self.probe_seconds)
        self.calls, self.size, self.probe_seconds = self.calls + 1, self.size + size, 0
        return Ticket(now, size, (self.calls, self.size))

    def answered(
        self, now: float, ticket: Ticket, quotas: Mapping[str, Quota], used: tuple[int, int] | None
    ) -> None:
        """Learn from a reply. `used` holds its input and output tokens."""
        self.answered_at = now
        self._read(ticket, quotas)
        if used:
            for kind, tokens in (("input", used[0]), ("output", used[1])):
                ratio = tokens / ticket.size
                self.tokens_per_size[kind] = (3 * self.tokens_per_size.get(kind, ratio) + ratio) / 4

    def refused(
        self, now: float, ticket: Ticket, quotas: Mapping[str, Quota], wait: float | None
    ) -> None:
        """Learn from a refusal. `wait` is the time that the provider asked for."""
        self._read(ticket, quotas)
        self._take_back(ticket)
        self.asked_at = now
        pause = min(wait or 0, limits.RATE_LIMIT_PAUSE_SECONDS)
        # Calls that were already on their way at the last refusal tell nothing new.
        if ticket.sent_at >= self.refused_at:
            self._mark(now)
            self.stated_pause = pause
            pause = max(pause, self._backoff(now, ticket.size, is_stated=bool(wait)))
            self.refused_at, self.next_call_at = now, now
            self.probe_seconds = min(2 * (now - ticket.sent_at), 1)
        self.paused_until = max(self.paused_until, now + pause)

    @property
    def rate(self) -> float | None:
        """Return the size that was accepted each second between the recent refusals."""
        if len(self.marks) < 2:
            return None
        first, last = self.marks[0], self.marks[-1]
        measured = (last.size - first.size) / max(last.at - first.at, 0.001)
        return max(measured, self.best_rate * _LOWEST_SHARE)

    def _gap(self, size: int) -> float:
        """Return the time between this call and the next."""
        if not self.marks:
            return 0
        first, last = self.marks[0], self.marks[-1]
        since = max(0, self.size - last.size)
        if rate := self.rate:
            # The less was measured, the sooner a faster rate is tried.
            gain = _GAIN + _GROWTH * since / max(last.size - first.size, size)
            # A long stated pause makes refusals rare, and lets the limit fill up again.
            gain += (self.stated_pause * rate / size / _CALLS_IN_A_LONG_PAUSE) ** 4
            return size / (rate * gain)
        return (self.paused_until - last.at) * _FIRST_GAP / (1 + since / size)

    def _backoff(self, now: float, size: int, *, is_stated: bool) -> float:
        """Return the shortest pause after a refusal. It grows however short a wait is stated."""
        lasted = now - self.marks[-1].at
        first = _SHORTEST_PAUSE_SECONDS if is_stated else _FIRST_PAUSE_SECONDS
        # A stated wait frees room for one call only, so the next would be refused again.
        one_call = size / rate if (rate := self.rate) else first
        pause = min(max(one_call, 0 if is_stated else lasted * _BACKOFF), _LONGEST_BACKOFF_SECONDS)
        return min(max(pause, lasted * _LEAST_BACKOFF), _LONGEST_GAP_SECONDS)

    def _mark(self, now: float) -> None:
        if not self.marks or self.size > self.marks[-1].size:
            self.marks = [*self.marks[1 - _MARKS :], Mark(now, self.size)]
            if len(self.marks) == _MARKS:
                self.best_rate = max(self.best_rate, self.rate or 0)

    def _take_back(self, ticket: Ticket) -> None:
        """Remove a refused attempt from every total that counted it."""
        if ticket.totals is None:
            return
        self.calls, self.size = self.calls - 1, self.size - ticket.size
        for reading in self.readings.values():
            if reading.at >= ticket.sent_at:
                reading.calls, reading.size = reading.calls - 1, reading.size - ticket.size
        marks: list[Mark] = []
        for mark in self.marks:
            mark.size -= ticket.size if mark.at > ticket.sent_at else 0
            if not marks or mark.size > marks[-1].size:
                marks.append(mark)
        self.marks = marks

    def _read(self, ticket: Ticket, quotas: Mapping[str, Quota]) -> None:
        calls, size = ticket.totals or (self.calls, self.size)
        readings = {
            name: Reading(ticket.sent_at, quota.limit, quota.remaining, quota.reset, calls, size)
            for name, quota in quotas.items()
            if quota.limit and quota.reset and quota.remaining is not None
            if quota.remaining < quota.limit
        }
        if quotas and all(ticket.sent_at >= known.at for known in self.readings.values()):
            self.readings = readings

    def _refilled_at(self, name: str, size: int, production: bool) -> float:
        """Return when the quota covers this call and those that were sent since it was read."""
        reading = self.readings[name]
        needed: float = self.calls - reading.calls + 1
        if "tokens" in name:
            given = 0 if "output" in name else self.tokens_per_size.get("input", 1)
            written = 0 if "input" in name else self.tokens_per_size.get("output", 0)
            needed = (self.size - reading.size + size) * (given + written)
        per_second = (reading.limit - reading.remaining) / reading.reset
        if not production:
            needed += min(reading.limit * _HEADROOM, per_second * _HEADROOM_SECONDS)
        refill = (needed - reading.remaining) / per_second
        return reading.at + min(refill, reading.reset, limits.RATE_LIMIT_PAUSE_SECONDS)
