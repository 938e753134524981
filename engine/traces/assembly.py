"""Puts the spans of one trace together as a run log. `docs/trace-formats.md` has the rules."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from engine.logs.run_log import RunLog, Timing, Turn
from engine.logs.steps import ModelCall, Step
from engine.messages import Message, SystemMessage, ToolDefinition, ToolMessage, split_at_last_turn
from engine.model.budget import Spending
from engine.protocols.finish_reasons import CUT_OFF, warning_for
from engine.schema.content import parts_of
from engine.traces.dialects import read_operation, session_of
from engine.traces.model_steps import ModelSteps
from engine.traces.nesting import Nesting
from engine.traces.operation import Operation
from engine.traces.span import Span
from engine.traces.threads import Thread, main_thread, threads_of, turns_of
from engine.traces.tool_steps import calls_in_turn, with_spans
from engine.wording import listing

HISTORY_CUT = (
    "The app left out part of the messages, since a span had reached a limit. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT (128 by default) and any OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT "
    "in its environment."
)
_NO_MESSAGE = "The trace does not hold the user's message."
_NO_ANSWER = "The trace does not hold the model's answer."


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
    """The trace holds both the user's message and the model's answer, so checks can read it."""
    content_hint: str | None = None
    """This says what is missing and how to switch content on, if it was not captured."""
    system_prompt: str | None = None
    history: list[Message] = field(default_factory=list)
    """These messages came before the log's first turn. The system prompt is not among them."""
    tools: list[ToolDefinition] = field(default_factory=list)
    awaits_tools: bool = False
    """The trace ends with a request for a tool, so the turn may go on in another trace."""


def assemble(spans: Iterable[Span]) -> TracedTurn:
    """Read at least one span of one trace, in any order. The first call loads the price list."""
    distinct = {span.span_id: span for span in spans}.values()
    ordered = sorted(distinct, key=lambda span: (span.start_ns, -span.end_ns, span.span_id))
    start, end = ordered[0].start_ns, max(span.end_ns for span in ordered)
    took = round((end - start) / 1e6)
    log = RunLog(timing=Timing(total_ms=took, assistant_ms=took))
    traced = TracedTurn(log, start, end, session_of(ordered))

    nesting = Nesting([read_operation(span) for span in ordered])
    calls, agents = nesting.calls(), nesting.outermost_agents()
    # An agent that runs elsewhere, or whose calls have not come yet, stands for its own calls.
    chats = [call for call in calls if call.kind == "model"] or agents
    if not chats:
        log.turns, log.status, log.ending = [Turn()], "passed", "completed"
        return traced
    traced.has_model_activity = True
    threads = threads_of(chats)
    main = main_thread(threads, _replies_of_the_app(nesting))
    turns = turns_of(main)
    embeddings = [call for call in calls if call.kind == "embeddings"]
    sides = [thread for thread in threads if thread is not main]

    log.turns = [Turn() for _ in turns]
    _add_steps(log, turns, sides, embeddings, nesting.tools())
    around = list(nesting.ancestors(main[-1]))
    agent = next((each for each in around if each.kind == "agent"), None)
    for turn, own in zip(log.turns, turns, strict=True):
        _add_words(turn, own, agent if len(turns) == 1 else None)
    _describe(traced, turns, agent)
    _end(traced, main[-1], around)
    return traced


def _replies_of_the_app(nesting: Nesting) -> set[str]:
    roots = (each for each in nesting.operations if each.span.parent_id is None)
    outputs = (each.output for each in roots if each.kind != "model")
    return {output.text for output in outputs if output and output.text}


def _add_steps(
    log: RunLog,
    turns: list[Thread],
    sides: list[Thread],
    embeddings: list[Operation],
    tool_spans: list[Operation],
) -> None:
    """Give each step to the turn in which it began, and add up what the model calls used."""
    models = ModelSteps()
    timed: list[tuple[int, Step]] = [
        *((call.span.start_ns, models.of(call, "assistant")) for own in turns for call in own),
        *((call.span.start_ns, models.of(call, "side")) for own in sides for call in own),
        *((call.span.start_ns, models.of(call, "embeddings")) for call in embeddings),
    ]
    side_turns = [own for thread in sides for own in turns_of(thread)]
    asked = [call for own in turns for call in calls_in_turn(own)]
    # A side call may be shown the conversation, whose tool calls are not its own.
    asked += (call for own in side_turns if _uses_tools(own) for call in calls_in_turn(own))
    timed += ((call.at_ns, call.step) for call in with_spans(asked, tool_spans))

    # A call that a turn's first model call was told of is timed just before that call.
    starts = [own[0].span.start_ns - 1 for own in turns[1:]]
    spending = Spending(None, None)
    for at_ns, step in sorted(timed, key=lambda pair: pair[0]):
        log.turns[bisect_right(starts, at_ns)].steps.append(step)
        if isinstance(step, ModelCall):
            # All of it is the app's own spending, which is what a check of the cost reads.
            spending.add(step.model_copy(update={"role": "assistant"}))
    log.usage = spending.usage()


def _uses_tools(calls: Thread) -> bool:
    return any(call.asks_for_tools for call in calls)


def _add_words(turn: Turn, calls: Thread, agent: Operation | None) -> None:
    """Add the message and the reply. The agent's span may know what its model's spans lack."""
    last = calls[-1]
    said = calls[0].last_said or (agent and agent.last_said)
    turn.content = parts_of(said.content) if said else []
    reply = last.output.text if last.output and not last.asks_for_tools else None
    if last.output is None or last.asks_for_tools:
        reply = _reply_of(agent, calls)
    turn.reply = reply if reply and reply.strip() else None
    is_unrecorded = last.output is None and not last.asks_for_tools
    if not last.span.error and (turn.reply or is_unrecorded):
        turn.final_action = "answered"
    if turn.reply and turn.final_action:
        turn.candidates, turn.decisions = [turn.reply], ["accept"]
    is_opaque = last.kind == "agent" and all(type(step) is ModelCall for step in turn.steps)
    if is_opaque or any(call.output is None and not call.span.error for call in calls):
        # A ban on a tool must not pass on calls that the trace does not show.
        for step in turn.steps:
            if isinstance(step, ModelCall):
                step.calls_unreported = True


def _reply_of(agent: Operation | None, calls: Thread) -> str | None:
    """Return an agent's own reply, unless it only repeats a model's words beside a tool call."""
    reply = agent.output.text if agent and agent.output else None
    return None if any(call.output and call.output.text == reply for call in calls) else reply


def _describe(traced: TracedTurn, turns: list[Thread], agent: Operation | None) -> None:
    log, first, last = traced.log, turns[0][0], turns[-1][-1]
    calls = [call for own in turns for call in own]
    traced.system_prompt = first.system_prompt or None
    earlier, *_ = split_at_last_turn(first.messages) or ([],)
    traced.history = [each for each in earlier if type(each) is not SystemMessage]
    offered = [tool for call in calls for tool in call.tools] or (agent.tools if agent else [])
    traced.tools = list({tool.name: tool for tool in offered}.values())
    if last.first_token_ms is not None and last.output and last.output.text:
        waited = round((last.span.start_ns - traced.start_ns) / 1e6) if len(turns) == 1 else 0
        log.timing.first_token_ms = waited + last.first_token_ms

    has_message = all(turn.content for turn in log.turns)
    has_answer = bool(last.output or last.span.error or log.turns[-1].reply)
    traced.has_content = has_message and has_answer
    is_cut = any(call.is_cut for call in calls)
    if not traced.has_content:
        missing = _NO_ANSWER if has_message else _NO_MESSAGE
        is_limited = is_cut or any(call.span.dropped_attributes for call in calls)
        traced.content_hint = f"{missing} {HISTORY_CUT if is_limited else _advice(first)}"
        log.warnings.append(traced.content_hint)
    elif is_cut:
        log.warnings.append(HISTORY_CUT)
    if last.finish_reason == CUT_OFF:
        log.warnings.append(warning_for(CUT_OFF) or "")


def _advice(call: Operation) -> str:
    if call.last_said or not call.output:
        return call.hint
    if any(type(each) is ToolMessage for each in call.messages):
        return "Open one span around the whole turn, so that its first model call is in the trace."
    return f"The instrumentation may be unable to record it, or be set to hide it. {call.hint}"


def _end(traced: TracedTurn, last: Operation, around: list[Operation]) -> None:
    log, turn = traced.log, traced.log.turns[-1]
    error = next((each.span.error for each in (last, *around) if each.span.error), None)
    if error:
        log.status, log.ending, log.reason = "errored", "error", f"The app reported: {error}"
        turn.final_action = None
    elif turn.final_action:
        log.status, log.ending = "passed", "completed"
    elif last.asks_for_tools:
        # Nothing has gone wrong, so it does not fail. No check can run on half a turn either.
        log.status, log.ending, log.checks_nothing = "passed", "waiting", True
        traced.awaits_tools = True
        names = sorted({call.name for call in last.output.tool_calls}) if last.output else []
        log.reason = (
            f"The trace ends where the model asked for {listing(names) or 'a tool'}, and has no "
            "reply. The turn may go on in a later trace."
        )
    else:
        log.status, log.ending = "failed", "no_reply"
        log.reason = "The assistant ended its turn without a reply."
