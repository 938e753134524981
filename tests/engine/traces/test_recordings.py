"""What real instrumentations and frameworks export becomes the right turn."""

import json
import random
from itertools import combinations

import pytest

from engine.logs.stored_log import earlier_messages, pack, unpack
from engine.messages import to_stored
from engine.schema.content import text_of
from engine.traces.assembly import HISTORY_CUT, assemble
from engine.traces.redaction import all_redacted
from engine.traces.span import Span
from tests.support.recorded_traces import every_recording, recorded_traces

CLIENTS = ("genai", "openinference", "openllmetry")
VERCEL = ("vercel", "vercel-legacy")
WITH_HISTORY = (*CLIENTS, *VERCEL, "all-three")
FRAMEWORKS = ("pydantic-ai", "pydantic-ai-and-client", "agent-framework", "google-adk-latest")
QUESTION = "Where are orders 17 and 18? I am zoë@example.com."
HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}]
LOOKUPS = [
    ("lookup_order", {"order_id": n}, "ok", {"order_id": n, "status": "shipped"})
    for n in ("17", "18")
]
# gpt-4o-mini costs 150, 75 and 600 nano-dollars for an input, a cached and an output token.
FIRST_COST, SECOND_COST = 100 * 150 + 20 * 600, 72 * 150 + 128 * 75 + 30 * 600


def assembled(sender, scene="loop"):
    return [assemble(all_redacted(spans, [])) for spans in recorded_traces(sender, scene)]


def calls(log):
    return [(call.tool, call.arguments, call.status, call.result) for call in log.tool_calls()]


def spent(log):
    return log.usage.input_tokens, log.usage.output_tokens, log.usage.cost


@pytest.mark.parametrize(
    ("sender", "scene"),
    [
        *((sender, scene) for sender in WITH_HISTORY for scene in ("loop", "stream")),
        *((sender, "responses") for sender in CLIENTS),
        *((sender, "loop") for sender in FRAMEWORKS),
    ],
)
def test_a_tool_loop_gives_its_conversation_and_counts_tokens_once(sender, scene):
    [traced] = assembled(sender, scene)
    log = traced.log
    [turn] = log.turns
    assert (text_of(turn.content), turn.reply) == (QUESTION, "Both have shipped.")
    assert (log.status, log.ending, turn.final_action) == ("passed", "completed", "answered")
    assert [step.type[0] for step in turn.steps] == ["m", "t", "t", "m"]
    assert calls(log) == LOOKUPS
    assert spent(log) == (300, 50, FIRST_COST + SECOND_COST)
    assert traced.has_content and not log.all_warnings and not turn.calls_unreported
    assert traced.system_prompt.startswith("You work for a shop.")
    [definition] = traced.tools
    assert (definition.name, definition.description) == ("lookup_order", "Find an order.")
    assert "order_id" in definition.parameters["properties"]
    if sender in WITH_HISTORY:
        assert to_stored(traced.history) == earlier_messages(log) == HISTORY
        assert traced.session_id == "chat-1"


@pytest.mark.parametrize("sender", CLIENTS)
def test_without_a_parent_span_the_last_trace_holds_the_whole_turn(sender):
    first, last = assembled(sender, "no_parent")
    assert (first.log.ending, first.awaits_tools, first.log.output) == ("waiting", True, None)
    assert "asked for lookup_order" in first.log.reason
    assert [call.status for call in first.log.tool_calls()] == ["waiting", "waiting"]
    assert spent(first.log) == (100, 20, FIRST_COST)

    assert text_of(last.log.turns[0].content) == QUESTION
    assert (last.log.output, calls(last.log)) == ("Both have shipped.", LOOKUPS)
    assert (spent(last.log), last.awaits_tools) == ((200, 30, SECOND_COST), False)


@pytest.mark.parametrize(
    ("sender", "scene", "advice"),
    [
        ("genai-off", "loop", "CAPTURE_MESSAGE_CONTENT=span_only"),
        ("openinference-off", "loop", "OPENINFERENCE_HIDE_INPUTS"),
        ("openllmetry-off", "loop", "TRACELOOP_TRACE_CONTENT"),
        ("agent-framework-off", "loop", "ENABLE_SENSITIVE_DATA=true"),
        ("google-adk", "loop", "gen_ai_latest_experimental"),
        *((sender, "off", "recordInputs") for sender in VERCEL),
    ],
)
def test_a_trace_without_content_says_how_to_switch_it_on(sender, scene, advice):
    [traced] = assembled(sender, scene)
    assert traced.has_model_activity and not traced.has_content
    assert advice in traced.content_hint
    assert traced.log.turns[0].calls_unreported
    assert (traced.log.output, spent(traced.log)) == (None, (300, 50, FIRST_COST + SECOND_COST))


@pytest.mark.parametrize("sender", [*CLIENTS, *VERCEL])
def test_a_failed_call_is_an_error(sender):
    [traced] = assembled(sender, "error")
    assert (traced.log.status, traced.log.turns[0].final_action) == ("errored", None)
    assert "The model is out of order." in traced.log.reason
    assert text_of(traced.log.turns[0].content) == QUESTION


@pytest.mark.parametrize("sender", ["genai", "openinference", *VERCEL])
def test_pictures_stay_parts_of_the_message(sender):
    [traced] = assembled(sender, "image")
    assert [part.dump() for part in traced.log.turns[0].content] == [
        {"type": "text", "text": "What is this?"},
        {"type": "image", "file_uri": "https://example.com/parcel.png"},
        {"type": "image", "file_uri": "data:image/png;base64,aGVsbG8="},
    ]


def test_a_history_that_the_attribute_limit_cut_gives_a_warning():
    [traced] = assembled("openinference", "long")
    assert (traced.log.warnings, traced.log.output) == ([HISTORY_CUT], "Still here.")
    assert text_of(traced.log.turns[0].content) == QUESTION


@pytest.mark.parametrize("sender", ["genai", *VERCEL])
def test_a_stream_has_its_time_to_the_first_token(sender):
    [traced] = assembled(sender, "stream")
    assert 0 < traced.log.timing.first_token_ms <= traced.log.timing.total_ms


def test_neither_order_nor_repeats_nor_storage_change_a_log():
    for recording in every_recording():
        for spans in recorded_traces(*recording):
            log = assemble(spans).log
            again = [Span.from_stored(json.loads(json.dumps(s.to_stored()))) for s in spans * 2]
            random.Random(0).shuffle(again)
            assert assemble(again).log == log
            assert unpack(json.loads(pack(log))).model_dump() == log.model_dump()


@pytest.mark.parametrize("sender", ["all-three", "vercel-legacy", "pydantic-ai-and-client"])
def test_whichever_spans_have_come_no_token_or_tool_call_counts_twice(sender):
    [spans] = recorded_traces(sender)
    for count in range(1, len(spans) + 1):
        for some in combinations(spans, count):
            log = assemble(some).log
            assert log.usage.input_tokens in (None, 0, 100, 200, 300)
            assert len(calls(log)) <= 2
            assert len(log.turns) == 1
