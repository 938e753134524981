"""Imports traces in OTLP's JSON: one request, or one to a line as a collector writes them."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from engine.errors import Invalid
from engine.linting.names import Names
from engine.logs.run_log import Turn
from engine.logs.steps import ToolCall
from engine.schema.content import text_of
from engine.traces.assembly import TracedTurn, assemble
from engine.traces.batch import Undecodable
from engine.traces.otlp_json import read_request
from engine.traces.redaction import all_redacted
from engine.traces.span import Span
from engine.wording import clip, counted
from testcases.imports.formats.parsed_file import Diagnostic, ParsedCase, ParsedFile, check_count
from testcases.imports.formats.recorded import RecordedAssistant, RecordedCases
from testcases.imports.formats.source import Source
from testcases.recorded.bugs import acts
from testcases.recorded.history import outside_recording
from testcases.recorded.traces import TurnInTrace, joined

_SIGNALS = {"resourceSpans", "resource_spans", "resourceLogs", "resourceMetrics"}
_NAME_LENGTH = 80


@dataclass
class _Conversation:
    trace_id: str
    """This is the id of its first trace."""
    pieces: list[TurnInTrace] = field(default_factory=list)


def recognises(source: Source) -> bool:
    first = source.document if isinstance(source.document, dict) else source.first_record
    return not _SIGNALS.isdisjoint(first)


def read(source: Source) -> ParsedFile:
    parsed_file, assistant = ParsedFile("otlp"), RecordedAssistant()
    traces = _readable_traces(parsed_file, _spans(source, parsed_file))
    for traced in traces.values():
        model = next((c.model for c in traced.log.model_calls() if c.role == "assistant"), None)
        called = (call.tool for call in traced.log.tool_calls())
        assistant.add(traced.system_prompt, model, [t.to_stored() for t in traced.tools], called)
    if (spec := assistant.spec_for(source, parsed_file)) is None:
        if not traces:
            raise Invalid(source.located([*parsed_file.faults, *parsed_file.warnings]))
        return parsed_file

    cases, names = RecordedCases(parsed_file, spec, source.options), Names(spec)
    conversations = _conversations(traces)
    check_count(len(conversations))
    for conversation in conversations:
        if parsed_file.has_too_many_faults:
            break
        pieces, place = joined(conversation.pieces), f"Trace {conversation.trace_id}"
        turns = [piece.turn for piece in pieces]
        if turns[-1].final_action is None and not source.options.went_wrong:
            message = "Left out, since its last turn did not finish. Import it with went_wrong."
            parsed_file.warn(message, place=place)
            continue
        start = next((at for at, turn in enumerate(turns) if _acted(names, turn)), len(turns) - 1)
        earlier = pieces[start].earlier or [*pieces[0].earlier, *turns[:start]]
        played = [t for t in turns[start:] if t.final_action or t is turns[-1] or _acted(names, t)]
        # The trace's id keeps two conversations that begin alike from replacing each other.
        opening = clip(text_of(turns[0].content).strip(), _NAME_LENGTH)
        entry = ParsedCase({}, place=place, label=f"{opening} ({conversation.trace_id[-8:]})")
        cases.add(outside_recording(earlier, played), entry)
    return parsed_file


def _spans(source: Source, parsed_file: ParsedFile) -> list[Span]:
    """Read every request's spans, without what may not be stored."""
    document: Any = source.document
    requests = [("", document)] if isinstance(document, dict) else enumerate(document)
    spans: list[Span] = []
    for path, request in requests:
        try:
            batch = read_request(request)
        except Undecodable as error:
            parsed_file.faults.append(Diagnostic(str(error), str(path)))
            continue
        spans += batch.spans
        if batch.rejected:  # Without those spans, a case could lack the very call that matters.
            message = f"{counted(batch.rejected, 'span')} cannot be read. {batch.reason}"
            parsed_file.faults.append(Diagnostic(message, str(path)))
    # Sessions' ids are not stored, so any key that keeps them apart will do.
    return all_redacted(spans, source.guards, key=os.urandom(32), secrets=source.secrets)


def _readable_traces(parsed_file: ParsedFile, spans: list[Span]) -> dict[str, TracedTurn]:
    """Assemble the traces that hold a user's message, by their ids and in the order of time."""
    by_trace = defaultdict(list)
    for span in spans:
        by_trace[span.trace_id].append(span)
    assembled = ((trace_id, assemble(each)) for trace_id, each in by_trace.items())
    traces, silent = {}, []
    for trace_id, traced in sorted(assembled, key=lambda pair: pair[1].start_ns):
        if traced.log.turns and traced.log.turns[-1].content:
            traces[trace_id] = traced
        elif traced.has_model_activity:
            silent.append(traced.content_hint)
    doubts = {each: trace_id for trace_id, traced in traces.items() for each in traced.log.warnings}
    for warning, trace_id in doubts.items():
        parsed_file.warn(warning, place=f"Trace {trace_id}")
    if silent:
        hints = " ".join(dict.fromkeys(filter(None, silent)))
        some = counted(len(silent), "trace")
        parsed_file.warn(f"Left out {some} with no message from the user. {hints}".strip())
    elif not traces:
        parsed_file.warn("The file has no span of a model call or an agent.")
    return traces


def _conversations(traces: dict[str, TracedTurn]) -> list[_Conversation]:
    """Group traces by session. Without one, a trace follows those that its prompt repeats."""
    found: list[_Conversation] = []
    sessions: dict[str, _Conversation] = {}
    ends: dict[Any, list[_Conversation]] = defaultdict(list)
    for trace_id, traced in traces.items():
        said = (place for place, turn in enumerate(traced.log.turns) if turn.content)
        pieces = [TurnInTrace.of(traced.log, place) for place in said]
        if traced.session_id:
            conversation = sessions.get(traced.session_id)
        else:
            waiting = ends[pieces[0].begins_at]
            conversation = waiting.pop() if waiting else None
        if conversation is None:
            found.append(conversation := _Conversation(trace_id))
        conversation.pieces += pieces
        if traced.session_id:
            sessions[traced.session_id] = conversation
        else:
            ends[pieces[-1].ends_at].append(conversation)
    return found


def _acted(names: Names, turn: Turn) -> bool:
    return any(isinstance(step, ToolCall) and acts(names, step) for step in turn.steps)
