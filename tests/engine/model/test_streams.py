import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from engine.environment import Endpoint
from engine.messages import AssistantMessage
from engine.model.calls import Calls
from engine.schema.spec import ModelChoice
from tests.support.answers import assert_errored, call_of, completion, play_answers, requests_for
from tests.support.mock import DONE, STOP, Chunks, Raw, Say, delta
from tests.support.run_environment import LocalEnvironment

USAGE = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


def stream(player, mock, answers, spec=None, **case):
    return play_answers(player, mock, answers, spec, test_type="streaming", **case)


def event(text):
    return b"data:" + json.dumps(delta(content=text), ensure_ascii=False).encode()


def test_a_stream_is_whole_once_it_gives_a_finish_reason(player, mock):
    whole = event("Grüße") + b"\n\n"
    cut = whole.index("ü".encode()) + 1
    last = b"data: " + json.dumps(STOP).encode()
    answers = {
        "usual": Chunks(delta(role="assistant"), "Grü", "ße", STOP, USAGE, DONE),
        "no done": Chunks("Grüße", STOP),
        "dropped after the finish": Chunks("Grüße", STOP, 0.05, broken=True),
        "held open": Chunks("Grüße", STOP, DONE, 600),
        "no delta": Chunks({"choices": []}, {"choices": [{}]}, {}, "Grüße", STOP),
        "comments": Chunks(b": wait\n\n", b"event: message\n", "Grüße", b"data:\n\n", STOP),
        "split character": Chunks(whole[:3], 0.02, whole[3:cut], 0.02, whole[cut:], STOP),
        "line ends": Chunks(
            b"\xef\xbb\xbf" + event("Grü") + b"\r\n\r\n" + event("ße") + b"\r", last
        ),
        "plain json": completion(content="Grüße"),
        "thinking": Chunks("<th", "ink>Hm", "m</thi", "nk>", "\n", "Grüße", STOP),
        "reasoning": Chunks(delta(reasoning="Hm"), delta(reasoning="m"), "Grüße", STOP),
    }
    runs = stream(player, mock, answers, evaluations=[{"type": "equals", "value": "Grüße"}])
    assert {name: run["reason"] for name, run in runs.items() if run["status"] != "passed"} == {}
    assert mock.requests[0].body["stream_options"] == {"include_usage": True}
    assert runs["usual"]["usage"]["input_tokens"] == 7
    assert runs["no done"]["usage"]["input_tokens"] is None
    assert (
        call_of(runs["thinking"])["reasoning"] == call_of(runs["reasoning"])["reasoning"] == "Hmm"
    )


def test_a_stream_that_stops_early_is_an_error_that_keeps_its_text(player, mock):
    player.change_provider(max_retries=2, api_key="sk-begins-as-is-ends")
    start = ("The total", " is")
    answers = {
        "closes": Chunks(*start),
        "done": Chunks(*start, DONE),
        "drops": Chunks(*start, 0.2, broken=True),
        "half an event": Chunks(*start, b'data: {"choices": [{"delta": {}'),
        "error": Chunks(*start, {"error": {"message": "Overloaded", "code": 503}}, STOP),
        "error finish": Chunks(*start, delta("error")),
        "garbage": Chunks(*start, b"data: oops\n\n", STOP),
    }
    runs = stream(player, mock, answers)
    assert_errored(
        runs,
        dict.fromkeys(("closes", "done", "half an event"), "ended before the reply was complete")
        | {"drops": "broke", "error": "Overloaded", "error finish": "error", "garbage": "oops"},
    )
    assert {(run["output"], call_of(run)["reply"]) for run in runs.values()} == {
        ("The total is",) * 2
    }
    assert len(mock.requests) == len(answers), "text that was shown is never asked for again"


def test_a_stream_that_fails_before_its_first_text_is_tried_again(player, mock):
    player.change_provider(max_retries=1)
    mock.answer(Chunks(delta(role="assistant", reasoning="Lost")), "Fine")
    call = call_of(player.play(test_type="streaming"))
    assert (call["reply"], call["reasoning"], len(call["attempts"])) == ("Fine", None, 2)


def test_a_dripping_stream_ends_at_the_deadline_and_an_endless_one_at_the_size_limit(player, mock):
    player.provider(mock.url, name="hasty", timeout_seconds=0.5, max_retries=0)
    drips = {"drips": Chunks(*["a", 0.05] * 2000, STOP)}
    assert_errored(
        stream(player, mock, drips, {"provider": "hasty"}), {"drips": "within 0.5 seconds"}
    )
    endless = {"text": Chunks(*["a" * 100_000] * 30), "line": Chunks(b"data: " + b"a" * 3_000_000)}
    assert_errored(stream(player, mock, endless), dict.fromkeys(endless, "limit of 2 MB"))


def test_neither_a_role_nor_reasoning_is_the_first_token(player, mock):
    answers = {
        "role": Chunks(delta(role="assistant", content=""), 0.4, "Hi", STOP),
        "reasoning": Chunks("<think>Hmm", 0.4, "</think>Hi", STOP),
    }
    runs = stream(player, mock, answers, evaluations=[{"type": "first_token_ms", "max": 200}])
    for run in runs.values():
        assert run["status"] == "failed"
        assert min(run["timing"]["first_token_ms"], call_of(run)["first_token_ms"]) >= 390


def test_fragments_of_tool_calls_are_joined(player, mock):
    def piece(arguments, name=None, **fields):
        return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])

    one, two, end = '{"q": 1', '{"q": 2', "}"
    pieces = {
        "interleaved": [
            *(piece(one, "search", index=0, id="a"), piece(two, "search", index=1, id="b")),
            *(piece(end, index=0), piece(end, index=1)),
        ],
        "one index": [
            *(piece(one, "search", index=0, id="a"), piece(end, index=0)),
            *(piece(two, "search", index=0, id="b"), piece(end, "search", index=0, id="b")),
        ],
        "no index": [piece(one, "search", id="a"), piece(end), piece(two + end, "search", id="b")],
        "no id": [piece(one, "search"), piece(end), piece(two, "search"), piece(end)],
    }
    runs = stream(player, mock, {n: [Chunks(*each, STOP), "Done"] for n, each in pieces.items()})
    for name, run in runs.items():
        calls = [(call["name"], call["arguments"]) for call in call_of(run)["tool_calls"]]
        assert calls == [("search", '{"q": 1}'), ("search", '{"q": 2}')], name


def test_a_server_that_refuses_stream_options_is_asked_without_them(player, mock):
    refusal = {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs"}]}
    runs = stream(player, mock, {"strict": [Raw(422, refusal), Say("Fine")]})
    assert runs["strict"]["output"] == "Fine"
    assert "stream_options" not in requests_for(mock, "strict")[1].body


def test_a_stand_in_streams_word_by_word_and_costs_nothing():
    async def ask():
        endpoint = Endpoint("demo", "", script=lambda *_: AssistantMessage("One two  three"))
        async with LocalEnvironment({"demo": endpoint}) as environment:
            choice, calls = ModelChoice(provider="demo", model="any"), Calls(environment, budget=0)
            return await calls.chat("assistant", choice, [], [], stream=True, on_text=heard.append)

    heard = []
    with ThreadPoolExecutor() as apart:  # A browser test may have left a loop in this thread.
        step = apart.submit(asyncio.run, ask()).result().step
    assert heard == ["One ", "two  ", "three"]
    assert (step.stand_in, step.cost, step.attempts) == (True, 0, [])


def test_text_streamed_before_the_reply_can_break_a_ban_but_meets_no_demand(player, mock):
    answers = {
        "beside a call": [Say("I guarantee it.", [("search", {})]), "Done"],
        "unopened reasoning": "I guarantee it.</think> Done",
    }
    says = {"type": "contains", "value": "guarantee"}
    ban = says | {"negate": True}
    checks = [ban, ban | {"applies_to": "last"}, says, {"type": "equals", "value": "Done"}]
    runs = stream(player, mock, answers, {"tools": [{"id": "search"}]}, evaluations=checks)
    for run in runs.values():
        assert [each["outcome"] for each in run["evaluations"]] == ["failed"] * 3 + ["passed"]
        assert run["reason"].startswith('Text streamed before the reply contains "guarantee"')
    assert call_of(runs["beside a call"])["aside"] == "I guarantee it."
