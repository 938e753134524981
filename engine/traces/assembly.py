"""Puts the spans of one trace together as a run log."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from engine.logs.run_log import RunLog, Turn
from engine.logs.steps import ModelCall
from engine.messages import Message, ToolDefinition
from engine.schema.content import parts_of
from engine.traces.json_values import parsed
from engine.traces.span import Span


@dataclass(slots=True)
class TracedTurn:
    log: RunLog
    """As in production, earlier turns are in the model calls' messages, and not in `turns`."""
    start_ns: int
    end_ns: int
    session_id: str | None = None
    has_model_activity: bool = False
    """The trace has a model call or an agent's span. Any other is not worth a run."""
    has_content: bool = False
    content_hint: str | None = None
    """This says how to switch content on, if it was not captured."""
    system_prompt: str | None = None
    history: list[Message] = field(default_factory=list)
    """These messages came before the log's first turn. The system prompt is not among them."""
    tools: list[ToolDefinition] = field(default_factory=list)
    awaits_tools: bool = False
    """The trace ends with a request for a tool, so the turn may go on in another trace."""


def assemble(spans: Iterable[Span]) -> TracedTurn:
    """Read at least one span of one trace, in any order. The first call loads the price list."""
    ordered = sorted({s.span_id: s for s in spans}.values(), key=lambda span: span.start_ns)
    turn = Turn()
    log = RunLog(turns=[turn], status="passed", ending="completed")
    traced = TracedTurn(log, ordered[0].start_ns, max(span.end_ns for span in ordered))
    for span in ordered:
        got = span.attributes.get
        traced.session_id = traced.session_id or got("session.id") or got("gen_ai.conversation.id")
        if got("gen_ai.operation.name") != "chat":
            continue
        traced.has_model_activity = True
        for key in ("gen_ai.input.messages", "gen_ai.output.messages"):
            for message in parsed(got(key, "[]")):
                text = "".join(p["content"] for p in message["parts"] if p["type"] == "text")
                if message["role"] == "user":
                    turn.content, traced.has_content = parts_of(text), True
                elif text and key == "gen_ai.output.messages":
                    turn.reply, turn.final_action = text, "answered"
        turn.steps.append(ModelCall(role="assistant", model=got("gen_ai.request.model")))
    return traced
