"""Defines a span as it is kept, whichever encoding it came in."""

from dataclasses import dataclass, field
from typing import Any, Self

Attributes = dict[str, Any]


@dataclass(slots=True)
class Event:
    name: str
    attributes: Attributes = field(default_factory=dict)


@dataclass(slots=True)
class Span:
    """Ids are lower-case hex, times are nanoseconds since 1970, and values are plain JSON."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    error: str | None = None
    attributes: Attributes = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    resource: Attributes = field(default_factory=dict)
    """This holds the few attributes that name the sender, such as `service.name`."""
    scope: str = ""
    """This is the name of the instrumentation that made the span."""
    dropped_attributes: int = 0
    """The sender left out this many attributes, because the span had reached its limit."""

    def to_stored(self) -> dict[str, Any]:
        """Return the span as JSON values. They are shared with it, and not copied."""
        stored = {name: value for name in self.__slots__ if (value := getattr(self, name))}
        if self.events:
            stored["events"] = [[event.name, event.attributes] for event in self.events]
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        span = cls(**stored)
        span.events = [Event(*event) for event in stored.get("events", ())]
        return span
