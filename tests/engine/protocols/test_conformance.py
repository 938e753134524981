"""Every protocol does the same things. The mock refuses a request that the vendor's types do."""

import asyncio
import base64
import json
from dataclasses import replace

import pytest

from engine.outbound import AllowList, Outbound
from engine.play.live import State, take_turn
from engine.schema.spec import Spec
from tests.support.answers import call_of, calls_of
from tests.support.mock import Chunks, Raw
from tests.support.run_environment import LocalEnvironment
from tests.support.vendor_types import request_fault
from tests.support.vendors import (
    PATHS,
    PROTOCOLS,
    SIGNATURE,
    Answer,
    speak,
    stream_of,
    without_extensions,
    written,
)

ORDER = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOLS = {"tools": [{"id": "lookup", "description": "Finds an order.", "parameters": ORDER}]}
LIMIT = {"chat": "max_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}
FREE_PROMPTS = {"mock": {"input": "0", "output": "100"}}  # A cent buys 100 tokens of a reply.

both_ways = pytest.mark.parametrize("test_type", ["runner", "streaming"])


@pytest.fixture(params=PROTOCOLS)
def protocol(request, player):
    player.change_provider(protocol=request.param, api_key="tenant-key-1234")
    return request.param


def passed(run):
    assert run["status"] == "passed", run["reason"]
    return run


def sent(mock, place=-1):
    return json.dumps(mock.requests[place].body)


@both_ways
def test_a_reply_comes_with_its_reasoning_and_its_usage(protocol, player, mock, test_type):
    speak(mock, Answer("It is on its way.", reasoning="Let me see.", cached_tokens=60))
    run = passed(player.play({"prompt": "Be kind."}, test_type=test_type))

    call, request = call_of(run), mock.requests[0]
    assert (run["output"], call["reasoning"]) == ("It is on its way.", "Let me see.")
    assert (call["input_tokens"], call["output_tokens"], call["finish_reason"]) == (100, 20, "stop")
    assert (call["first_token_ms"] is not None) == (test_type == "streaming")
    assert (request.path, sent(mock).count("Be kind.")) == (PATHS[protocol], 1)
    assert request.headers["Authorization"] == "Bearer tenant-key-1234"
    assert request.body.get("store") is (False if protocol == "responses" else None)


@both_ways
def test_cached_tokens_have_their_own_price(protocol, player, mock, test_type):
    speak(mock, Answer("Hi", input_tokens=10_000, cached_tokens=8000, output_tokens=1000))
    run = passed(player.play({"model": "gpt-4.1"}, test_type=test_type))
    assert float(run["usage"]["cost"]) == pytest.approx((2000 * 2 + 8000 * 0.5 + 1000 * 8) / 1e6)


@both_ways
def test_tools_are_called_and_reasoning_is_sent_back_whole(protocol, player, mock, test_type):
    calls = (("lookup", {"id": "17"}), ("lookup", {"id": "18"}))
    speak(mock, Answer("One moment.", calls, "Two orders."), Answer("Both shipped."))
    run = player.play(
        TOOLS,
        test_type=test_type,
        stubs={"lookup": "shipped"},
        expect={"tool:lookup": [{"id": "17"}, {"id": "18"}]},
    )

    assert passed(run)["output"] == "Both shipped."
    assert call_of(run)["finish_reason"] == "tool_calls"
    again = sent(mock)
    assert [again.count(each) for each in ("Two orders.", "One moment.", "shipped")] == [1, 1, 2]
    assert again.count('"call_1_0"') == again.count('"call_1_1"') == 2
    assert (SIGNATURE in again) == (protocol != "chat")
    assert json.dumps(calls_of(run)[1]["messages"]).count("One moment.") == 1


def test_an_image_and_a_pdf_reach_the_model(protocol, player, mock):
    image, pdf = (base64.b64encode(data).decode() for data in (b"an image", b"a document"))
    content = [
        {"type": "text", "text": "What are these?"},
        {"type": "image", "file_uri": f"data:image/png;base64,{image}"},
        {"type": "image", "file_uri": "https://shop.example/mug.png"},
        {"type": "url", "file_uri": f"data:application/pdf;base64,{pdf}"},
    ]
    speak(mock, Answer("A mug."))
    passed(player.play(content=content))
    assert all(each in sent(mock) for each in (image, pdf, "https://shop.example/mug.png"))


def test_audio_is_sent_or_refused_and_never_dropped(protocol, player, mock):
    speak(mock, Answer("A bell."))
    run = player.play(content=[{"type": "audio", "file_uri": "data:audio/wav;base64,QmVsbA=="}])
    if protocol == "chat":
        assert "QmVsbA==" in sent(mock) and passed(run)
    else:
        assert f"The protocol {protocol} cannot carry audio" in run["reason"]
        assert (run["status"], mock.requests) == ("errored", [])


def test_the_simulator_and_the_judge_are_given_a_schema(protocol, player, mock):
    speak(
        mock,
        Answer('{"message": "Where is it?", "state": "continue"}'),
        Answer("On its way."),
        Answer('{"message": "", "state": "done"}'),
        Answer('{"reason": "It is polite.", "score": 1}'),
    )
    checks = [{"type": "judge", "rubric": "Stays polite."}]
    run = passed(player.play(simulated_scenario="Ask for an order.", evaluations=checks))

    assert (run["output"], run["evaluations"][0]["score"]) == ("On its way.", 1)
    assert ["json_schema" in sent(mock, place) for place in range(4)] == [True, False, True, True]


def test_chats_parameters_are_translated(protocol, player, mock):
    shape = {"type": "json_schema", "json_schema": {"name": "order", "schema": ORDER}}
    parameters = {
        "max_tokens": 77,
        "reasoning_effort": "high",
        "response_format": shape,
        "tool_choice": {"type": "function", "function": {"name": "lookup"}},
        "parallel_tool_calls": False,
        "frequency_penalty": 0,
        "user": "tester",
    }
    speak(mock, Answer("{}"))
    passed(player.play(TOOLS | {"parameters": parameters}))

    native = {
        "chat": parameters,
        "responses": {
            "max_output_tokens": 77,
            "reasoning": {"effort": "high"},
            "text": {"format": {"type": "json_schema", "name": "order", "schema": ORDER}},
            "tool_choice": {"type": "function", "name": "lookup"},
        },
        "messages": {
            "max_tokens": 77,
            "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": ORDER}},
            "tool_choice": {"type": "tool", "name": "lookup", "disable_parallel_tool_use": True},
            "metadata": {"user_id": "tester"},
        },
    }[protocol]
    assert {name: mock.requests[0].body.get(name) for name in native} == native


@both_ways
def test_a_cut_reply_warns_and_a_filtered_one_is_no_reply(protocol, player, mock, test_type):
    speak(mock, Answer("It is", ending="cut"), Answer("It is", ending="filtered"))
    cut, filtered = player.play(test_type=test_type), player.play(test_type=test_type)
    assert (cut["output"], call_of(cut)["finish_reason"]) == ("It is", "length")
    assert "cut off" in cut["warnings"][0]
    assert (filtered["status"], filtered["ending"]) == ("failed", "no_reply")


def test_a_stream_that_stops_early_is_an_error_that_keeps_its_text(protocol, player, mock):
    player.change_provider(max_retries=2)
    events = written(protocol, Answer("The total is ten."))[1]
    start = events[: next(n for n, event in enumerate(events) if '"ten."' in json.dumps(event))]
    failure = {"error": {"type": "api_error", "message": "It went down."}}
    failed = b"event: error\ndata: %s\n\n" % json.dumps({"type": "error", **failure}).encode()
    endings = {
        "ended before the reply was complete": stream_of(protocol, start, 0),
        "broke": stream_of(protocol, start, 0.2, broken=True),
        "It went down": stream_of(protocol, start, failed),
        "not valid JSON": stream_of(protocol, start, b"event: ping2\ndata: {oops\n\n"),
        "limit of 2 MB": stream_of(protocol, start, b"data: " + b"a" * 3_000_000),
    }
    for reason, stream in endings.items():
        speak(mock, stream)
        run = player.play(test_type="streaming")
        assert (run["status"], run["output"]) == ("errored", "The total is "), reason
        assert reason in run["reason"]
    assert len(mock.requests) == len(endings), "text that was shown is never asked for again"


def test_a_stream_is_whole_after_its_last_event_even_if_it_is_held_open(protocol, player, mock):
    whole = stream_of(protocol, written(protocol, Answer("Hi"))[1])
    speak(mock, Chunks(*whole.items, 600), Raw(200, written(protocol, Answer("Hello"))[0]))
    assert passed(player.play(test_type="streaming"))["output"] == "Hi"
    assert passed(player.play(test_type="streaming"))["output"] == "Hello", "it was not streamed"


@both_ways
def test_only_our_own_retries_apply_and_each_is_logged(protocol, player, mock, test_type):
    busy = Raw(529, {"error": {"message": "Busy."}}, {"Retry-After": "0"})
    speak(mock, busy)
    assert "Busy" in player.play(test_type=test_type)["reason"]
    assert len(mock.requests) == 1

    player.change_provider(max_retries=1)
    speak(mock, busy, Answer("Hi"))
    attempts = call_of(passed(player.play(test_type=test_type)))["attempts"]
    assert [attempt["status"] for attempt in attempts] == [529, 200]


def test_an_answer_that_is_not_a_reply_is_an_error(protocol, player, mock):
    for answer in (Raw(200, {"id": "1"}), Raw(200, "<p>Log in</p>"), Raw(200, ""), Raw(200, [])):
        speak(mock, answer)
        run = player.play()
        assert (run["status"], run["reason"][:24]) == ("errored", "The call to the provider")


@both_ways
def test_a_key_that_a_server_repeats_is_blanked(protocol, player, mock, test_type):
    key = "tenant-key-1234"
    speak(mock, Answer(key, (("lookup", {"id": key}),), f"It is {key}"), Answer(f"Yours is {key}"))
    run = player.play(TOOLS, test_type=test_type, stubs={"lookup": "ok"})
    assert run["output"] == "Yours is [secret]"
    assert key not in json.dumps(run)


@both_ways
def test_a_spending_limit_bounds_the_reply(protocol, player, mock, test_type):
    player.change_provider(prices=FREE_PROMPTS)
    player.run_budget = "0.01"
    speak(mock, Answer("On and on", ending="cut", output_tokens=100))
    run = player.play({"model": "mock"}, test_type=test_type)

    assert mock.requests[0].body[LIMIT[protocol]] == 100
    assert (run["error_code"], float(run["usage"]["cost"])) == ("budget_ran_out", 0.01)


def test_a_conversation_survives_a_guards_correction(protocol, player, mock):
    def refuse_stale_thinking(request):
        if protocol == "messages" and SIGNATURE in json.dumps(request.body):
            message = "messages.1.content.0: Invalid `signature` in `thinking` block."
            return Raw(400, {"error": {"type": "invalid_request_error", "message": message}})
        assert request_fault(protocol, without_extensions(request.body)) is None
        return Raw(200, written(protocol, Answer("It shipped."))[0])

    ban = {"name": "promises", "when": {"type": "contains", "value": "guarantee"}}
    lookup = Answer(calls=(("lookup", {"id": "17"}),), reasoning="Look it up.")
    speak(mock, lookup, Answer("I guarantee it."), refuse_stale_thinking)
    guards = {"guards": {"output": [ban | {"action": "regenerate"}]}}
    run = passed(player.play(TOOLS | guards, stubs={"lookup": "shipped"}))

    assert (run["output"], run["turns"][0]["decisions"]) == (
        "It shipped.",
        ["regenerate", "accept"],
    )
    assert "shipped" in sent(mock) and "promises" in sent(mock)


@pytest.mark.parametrize("later", PROTOCOLS)
def test_a_stored_conversation_goes_on_in_any_protocol(protocol, later, player, mock):
    spec = Spec.parse({"provider": "main", "model": "m", "prompt": "Help."} | TOOLS)

    async def turn(state, text, name):
        endpoint = replace(player.endpoints["main"], protocol=name)
        async with LocalEnvironment({"main": endpoint}) as environment:
            log, state = await take_turn(
                spec, state, text, environment, variables={}, real_tools=False
            )
        assert log.status == "passed", log.reason
        stored = State.model_validate_json(state.model_dump_json())
        assert stored.model_dump_json() == state.model_dump_json()
        return stored

    lookup = Answer(calls=(("lookup", {"id": "17"}),), reasoning="Look it up.")
    speak(mock, lookup, Answer("It shipped.", reasoning="Say so."), Answer("You are welcome."))
    state = asyncio.run(turn(State(), "Where is 17?", protocol))
    asyncio.run(turn(state, "Thanks.", later))

    assert state.model_dump_json().count("It shipped.") == 1
    assert all(each in sent(mock) for each in ("Where is 17?", "call_1_0", "It shipped."))
    assert ("Look it up." in sent(mock)) == (later == protocol)


def test_the_address_guard_holds(protocol, player, mock):
    async def turn():
        spec = Spec.parse({"provider": "main", "model": "m", "prompt": "Help."})
        guarded = Outbound(AllowList.parse(""))
        async with LocalEnvironment(player.endpoints, outbound=guarded) as environment:
            return await take_turn(spec, State(), "Hi", environment, variables={}, real_tools=False)

    assert "is not on the public internet" in asyncio.run(turn())[0].reason
    assert mock.requests == []


@pytest.mark.parametrize("name", PROTOCOLS)
def test_the_vendors_types_refuse_an_unknown_key_at_any_depth(name):
    def body(**extra):
        message = {"role": "user", "content": "Hi", **extra}
        history = {"input" if name == "responses" else "messages": [message]}
        return {"model": "m", LIMIT[name]: 20, **history}

    assert request_fault(name, body()) is None
    assert request_fault(name, body(colour="red"))
    assert request_fault(name, body() | {"colour": "red"}) == "body.colour is unknown"
