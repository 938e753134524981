"""Lists the dialects of spans. Each reads a span as an `Operation`, or returns None."""

from collections.abc import Iterable

from engine.grading.checks.running import REDACTED
from engine.messages import UserMessage
from engine.protocols.finish_reasons import standard_reason
from engine.traces.dialects import genai, openinference, openllmetry, vercel
from engine.traces.operation import Operation, name_in
from engine.traces.span import Span

# The first that knows a span reads it. GenAI is last, since the others borrow its attributes.
DIALECTS = (
    openinference,
    vercel,
    openllmetry,
    genai,
)
_FOR_TOOLS = ("tool_call", "tool_use", "function_call")


def read_operation(span: Span) -> Operation:
    found = next(filter(None, (dialect.read(span) for dialect in DIALECTS)), None)
    operation: Operation = found or Operation(span, "other")
    said = (each for each in reversed(operation.messages) if type(each) is UserMessage)
    operation.last_said = next(said, None)
    word = (operation.finish_reason or "").lower().replace("-", "_")
    operation.finish_reason = "tool_calls" if word in _FOR_TOOLS else standard_reason(word) or None
    return operation


def session_of(spans: Iterable[Span]) -> str | None:
    """Return the session under the most telling key, from the first span that has that key."""
    holders = [holder for span in spans for holder in (span.attributes, span.resource)]
    for key in (key for dialect in DIALECTS for key in dialect.SESSION_KEYS):
        for holder in holders:
            # Blanked ids look alike, and would join different users' conversations.
            if key in holder and (found := name_in(holder, key)) and REDACTED not in found:
                return found
    return None
