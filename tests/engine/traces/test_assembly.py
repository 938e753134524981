"""Puts together the traces that no recording has."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.logs.stored_log import earlier_messages, pack, unpack
from engine.schema.content import text_of
from engine.traces.assembly import assemble
from engine.traces.redaction import all_redacted
from engine.traces.span import Event
from engine.traces.tool_steps import NO_RESULT
from tests.support.recorded_traces import every_recording, recorded_traces
from tests.support.spans import answers, asks, chat, says, span, tool

REPLY = "Order 17 has shipped."
LOOKUP = ["Where is 17?", asks("lookup", n=17), answers({"status": "shipped"})]


def talk(log):
    return [(text_of(turn.content), turn.reply) for turn in log.turns]


def calls(log):
    return [(call.tool, call.arguments, call.result or call.error) for call in log.tool_calls()]


def test_a_trace_of_other_work_has_no_model_activity():
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "m"}
    assert not assemble([span(1, {"http.method": "GET"}), span(2, embedding)]).has_model_activity


def test_several_turns_in_one_trace_each_have_their_own_steps():
    later = [*LOOKUP, says("assistant", REPLY), "Again?"]
    again = [*later, asks("lookup", "c2", n=17), answers("lost", "c2")]
    log = assemble(
        [
            chat(10, LOOKUP[:1], LOOKUP[1], prompt="You work for a shop. It is 9:00."),
            chat(20, LOOKUP, REPLY, prompt="You work for a shop. It is 9:01."),
            chat(30, later, again[-2], prompt="You work for a shop. It is 9:02."),
            chat(40, again, "It is lost.", prompt="You work for a shop. It is 9:03."),
        ]
    ).log
    assert talk(log) == [("Where is 17?", REPLY), ("Again?", "It is lost.")]
    assert [turn.steps[1].result for turn in log.turns] == [{"status": "shipped"}, "lost"]
    assert [len(turn.steps) for turn in log.turns] == [3, 3]


@pytest.mark.parametrize("at", [5, 50])
@pytest.mark.parametrize("tools", [[], ["lookup"]])
@pytest.mark.parametrize(
    ("prompt", "messages", "output"),
    [
        ("Write a title.", ["Where is 17?"], "A customer asks about the whereabouts of an order"),
        ("", [f"Give this chat a title: {REPLY}"], "A customer asks about an order's whereabouts"),
        ("Is this allowed?", ["Where is 17?"], "safe"),
        ("Judge it.", ["Where is 17?"], '{"allowed": true, "why": "It is an ordinary question."}'),
        ("Write a title.", [*LOOKUP, says("assistant", REPLY), "Go on."], "An order's long way"),
        ("Write a title.", [*LOOKUP, "Go on."], "An order's long way to its customer"),
    ],
)
def test_a_side_call_is_paid_for_but_is_never_the_reply(at, tools, prompt, messages, output):
    own = [chat(10, LOOKUP[:1], LOOKUP[1], tools=tools), chat(20, LOOKUP, REPLY, tools=tools)]
    own = own if tools else [chat(10, LOOKUP[:1], REPLY)]
    log = assemble([*own, chat(at, messages, output, prompt=prompt)]).log
    assert talk(log) == [("Where is 17?", REPLY)]
    assert [call.reply for call in log.model_calls() if call.role == "side"] == [output]
    assert (len(calls(log)), earlier_messages(log)) == (len(tools), [])
    assert log.usage.by_role["assistant"].input_tokens == 100 * (len(own) + 1)


def test_the_apps_own_output_decides_between_calls_that_look_alike():
    root = span(1, {"openinference.span.kind": "CHAIN", "output.value": "It left."}, lasts=50)
    draft = chat(10, ["Where is 17?"], "I believe that it has left by now.", prompt="Draft.")
    final = chat(20, ["Where is 17?"], "It left.", prompt="Answer.")
    assert assemble([root, draft, final]).log.output == "It left."


def test_a_sub_agent_shows_its_tool_calls_but_does_not_reply():
    inner = ["Refund 17.", asks("refund", "c9", n=17), answers("done", "c9")]
    outer = ["Help.", asks("delegate")]
    own = {"prompt": "You refund.", "tools": ["refund"], "parent": 20}
    spans = [
        chat(10, outer[:1], outer[1], tools=["delegate"]),
        tool(20, "delegate", "c1", result="Refunded.", lasts=30),
        chat(21, inner[:1], inner[1], **own),
        chat(30, inner, "I have refunded the order, as was asked of me.", **own),
    ]
    assert assemble(spans).log.output is None
    log = assemble(
        [*spans, chat(60, [*outer, answers("Refunded.")], "Done.", tools=["delegate"])]
    ).log
    assert talk(log) == [("Help.", "Done.")]
    assert calls(log) == [("delegate", {}, "Refunded."), ("refund", {"n": 17}, "done")]


def test_an_agent_that_is_handed_the_turn_gives_the_reply():
    first = chat(10, ["Help."], asks("transfer_to_billing"), tools=["transfer_to_billing"])
    second = chat(20, ["Help.", "For context: it was transferred."], "Paid.", prompt="You bill.")
    assert talk(assemble([first, second]).log) == [("Help.", "Paid.")]


def test_a_retry_after_an_error_is_the_same_turn():
    log = assemble([chat(10, LOOKUP, None, error="Overloaded."), chat(20, LOOKUP, REPLY)]).log
    assert (log.status, talk(log), len(calls(log))) == ("passed", [("Where is 17?", REPLY)], 1)
    assert [call.error for call in log.model_calls()] == ["Overloaded.", None]


def test_an_error_around_the_call_or_an_empty_reply_is_no_pass():
    crashed = assemble([span(1, error="KeyError"), chat(10, ["Hi."], "Hello.", parent=1)]).log
    assert (crashed.status, crashed.turns[0].final_action) == ("errored", None)
    silent = assemble([chat(10, ["Hi."], "")]).log
    assert (silent.status, silent.ending) == ("failed", "no_reply")


def test_tool_spans_without_ids_find_their_calls_by_their_arguments():
    both = {
        "role": "assistant",
        "parts": [asks("lookup", f"c{n}", n=n)["parts"][0] for n in (1, 2)],
    }
    log = assemble(
        [
            chat(10, ["Both."], both),
            tool(20, "lookup", arguments='{"n": 2}', error="Timed out."),
            tool(21, "lookup", arguments='{"n": 1}', result='"here"'),
            tool(22, "audit"),
        ]
    ).log
    assert calls(log)[:2] == [("lookup", {"n": 1}, "here"), ("lookup", {"n": 2}, "Timed out.")]
    assert [call.status for call in log.tool_calls()] == ["ok", "error", "ok"]
    assert [call.warning for call in log.tool_calls()] == [None, None, NO_RESULT]


def test_the_same_call_made_twice_under_one_id_keeps_both_results():
    twice = [*LOOKUP, LOOKUP[1], answers("lost")]
    spans = [chat(10, twice[:1], twice[1]), chat(20, twice[:3], twice[1]), chat(30, twice, REPLY)]
    assert [call[2] for call in calls(assemble(spans).log)] == [{"status": "shipped"}, "lost"]


def test_results_find_their_calls_where_the_provider_keeps_the_history():
    first, second = chat(10, LOOKUP[:1], LOOKUP[1]), chat(20, LOOKUP[2:], REPLY)
    log = assemble([first, second]).log
    assert talk(log) == [("Where is 17?", REPLY)]
    assert calls(log) == [("lookup", {"n": 17}, {"status": "shipped"})]
    assert "Open one span around the whole turn" in assemble([second]).content_hint


def test_an_unknown_price_or_count_is_not_zero():
    unpriced = chat(10, ["Hi."], "Hello.", more={"gen_ai.request.model": "our-own"})
    usage = assemble([unpriced]).log.usage
    assert (usage.input_tokens, usage.cost) == (100, None)
    uncounted = chat(10, ["Hi."], "Hello.", more={"gen_ai.usage.input_tokens": None})
    usage = assemble([uncounted]).log.usage
    assert (usage.input_tokens, usage.cost) == (None, None)


def test_two_spans_side_by_side_of_one_call_count_once_but_parallel_calls_do_not():
    def tokens(second_scope):
        one = chat(10, ["Hi."], "Hello.", scope="client", lasts=5)
        return assemble([one, chat(11, ["Hi."], "Hello.", scope=second_scope)]).log.usage

    assert (tokens("callbacks").input_tokens, tokens("client").input_tokens) == (100, 200)


def test_an_agent_alone_stands_for_its_calls_without_vouching_for_its_tools():
    remote = chat(10, ["Hi."], "Hello.", more={"gen_ai.operation.name": "invoke_agent"})
    log = assemble([remote]).log
    assert (talk(log), log.usage.input_tokens) == ([("Hi.", "Hello.")], 100)
    assert log.turns[0].calls_unreported


OLD_CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"n":17}'}}
OLD_USAGE = {
    "gen_ai.system": "openai",
    "gen_ai.request.model": "gpt-4o-mini",
    "gen_ai.usage.prompt_tokens": 100,
    "gen_ai.usage.completion_tokens": "20",
}
OLD_EVENTS = [
    Event("gen_ai.system.message", {"content": "Be brief."}),
    Event("gen_ai.user.message", {"content": '[{"text": "Where is 17?"}]'}),
    Event("gen_ai.assistant.message", {"tool_calls": json.dumps([OLD_CALL])}),
    Event("gen_ai.tool.message", {"gen_ai.event.content": '{"id": "c1", "content": "shipped"}'}),
    Event("gen_ai.choice", {"message": json.dumps({"content": REPLY}), "finish_reason": "stop"}),
]
INDEXED = {
    "llm.request.type": "chat",
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": "Be brief.",
    "gen_ai.prompt.1.role": "user",
    "gen_ai.prompt.1.content": "Where is 17?",
    "gen_ai.prompt.2.role": "assistant",
    "gen_ai.prompt.2.tool_calls.0.id": "c1",
    "gen_ai.prompt.2.tool_calls.0.name": "lookup",
    "gen_ai.prompt.2.tool_calls.0.arguments": '{"n": 17}',
    "gen_ai.prompt.3.role": "tool",
    "gen_ai.prompt.3.tool_call_id": "c1",
    "gen_ai.prompt.3.content": "shipped",
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.content": REPLY,
}


@pytest.mark.parametrize(
    "old", [span(1, OLD_USAGE, events=OLD_EVENTS), span(1, OLD_USAGE | INDEXED)]
)
def test_older_spellings_give_the_same_turn(old):
    traced = assemble([old])
    assert (talk(traced.log), traced.system_prompt) == ([("Where is 17?", REPLY)], "Be brief.")
    assert calls(traced.log) == [("lookup", {"n": 17}, "shipped")]
    assert traced.log.usage.cost == 27_000


def test_a_decorated_tool_of_openllmetry_has_its_arguments_by_name():
    decorated = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "lookup",
        "traceloop.entity.input": '{"args": [], "kwargs": {"n": 17}}',
        "traceloop.entity.output": '"shipped"',
        "traceloop.association.properties.session_id": "s1",
    }
    traced = assemble([span(1, decorated), chat(10, ["Hi."], "Hello.")])
    assert (calls(traced.log), traced.session_id) == ([("lookup", {"n": 17}, "shipped")], "s1")


def test_hidden_text_is_not_taken_for_what_was_said():
    hidden = {"openinference.span.kind": "LLM"}
    for side, role in (("input", "user"), ("output", "assistant")):
        hidden[f"llm.{side}_messages.0.message.role"] = role
        hidden[f"llm.{side}_messages.0.message.content"] = "__REDACTED__"
    traced = assemble([span(1, hidden)])
    assert (traced.has_content, talk(traced.log)) == (False, [("", None)])
    assert traced.log.ending == "completed"


def test_parents_in_a_circle_or_a_long_chain_are_read():
    chain = [span(number, parent=number + 1) for number in range(1, 5_000)]
    spans = [*chain, span(5_000, parent=1), chat(6_000, ["Hi."], "Hello.", parent=1)]
    assert assemble(spans).log.output == "Hello."


WORDS = st.sampled_from(
    "role parts content type text user assistant tool tool_call tool_call_response tool-result id "
    "name function arguments tool_calls output value image_url url blob file messages prompt "
    "choices message error".replace(" ", ",").split(",")
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 2**63) | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)
TRACES = [spans for each in every_recording() for spans in recorded_traces(*each)]


def spoiled(value, random, junk):
    """Replace some of a value, also inside the JSON that it holds as text."""
    if random.random() < 0.08:
        return random.choice(junk)
    if isinstance(value, str) and value.startswith(('[{"', '{"')):
        return json.dumps(spoiled(json.loads(value), random, junk))
    if isinstance(value, dict):
        return {key: spoiled(item, random, junk) for key, item in value.items()}
    return [spoiled(item, random, junk) for item in value] if isinstance(value, list) else value


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True), st.lists(VALUES, min_size=1, max_size=4))
def test_whatever_its_attributes_hold_a_trace_gives_a_log_that_can_be_stored(random, junk):
    spans = [
        span.from_stored(
            span.to_stored()
            | {"attributes": {k: spoiled(v, random, junk) for k, v in span.attributes.items()}}
        )
        for span in random.choice(TRACES)
    ]
    log = assemble(all_redacted(spans, [])).log
    assert unpack(json.loads(pack(log))).ending == log.ending
