"""What is sent to a provider, and what is made of a reply that is not streamed."""

import json
from pathlib import Path

import pytest

from tests.support.answers import (
    assert_errored,
    call_of,
    calls_of,
    completion,
    play_answers,
    requests_for,
)
from tests.support.mock import STOP, Chunks, Raw, Say

SAMPLES = Path(__file__).parents[4] / "shared/real-model/samples"
SEARCH = {"tools": [{"id": "search"}], "stub_rules": {"search": [{"result": "found"}]}}
JUDGED = {"evaluations": [{"type": "judge", "rubric": "Is polite."}]}
VERDICT = json.dumps({"reason": "It is {polite}.", "score": 1})


def test_a_request_holds_only_what_the_user_set(player, mock):
    mock.answer("Hi", VERDICT)
    assert player.play({"parameters": {"max_tokens": 9}}, **JUDGED)["status"] == "passed"
    assistant, judge = mock.requests
    assert assistant.path == "/v1/chat/completions"
    assert assistant.body.keys() == {"model", "messages", "max_tokens"}
    assert judge.body.keys() == {"model", "messages", "response_format"}
    assert "Authorization" not in assistant.headers


def test_a_base_url_keeps_its_query_and_the_key_is_a_bearer_token(player, mock):
    player.provider(f"{mock.url}?api-version=1", name="azure", api_key="azure-key")
    player.play({"provider": "azure"})
    [request] = mock.requests
    assert request.target == "/v1/chat/completions?api-version=1"
    assert request.headers["Authorization"] == "Bearer azure-key"


def test_a_200_that_holds_no_reply_is_an_error(player, mock):
    answers = {
        "error": Raw(200, {"error": {"message": "Out of memory"}}),
        "html": Raw(200, "<html><script>x()</script><h1>Please log in</h1></html>"),
        "broken": Raw(200, '{"choices": [{"mess'),
        "empty": Raw(200, ""),
        "no choices": Raw(200, {"choices": []}),
        "odd choices": Raw(200, {"choices": ["text"]}),
        "number": completion(content=7),
        "odd call": completion(tool_calls=["search"]),
        "odd calls": completion(content="Done", tool_calls={"function": {"name": "search"}}),
        "flood": completion(tool_calls=[{}] * 100_000),
        "nan": Raw(200, '{"choices": [], "usage": NaN}'),
        "deep": Raw(200, "[" * 500 + "]" * 500),
        "huge": Say("x" * 2_200_000),
    }
    negated = [{"type": "contains", "value": "rude", "negate": True}]
    runs = play_answers(player, mock, answers, evaluations=negated)
    assert_errored(
        runs,
        dict.fromkeys(("broken", "empty", "nan", "deep"), "not valid JSON")
        | dict.fromkeys(("no choices", "odd choices"), "no message")
        | {"error": "Out of memory", "html": "JSON: Please log in", "number": "not text"}
        | {"odd call": "not an object", "huge": "limit of 2 MB", "flood": "over 128 tool calls"}
        | {"odd calls": "not a list"},
    )


def test_every_form_of_content_is_read_as_text(player, mock):
    parts = [{"type": "text", "text": "Par"}, {"type": "text", "text": "is"}]
    answers = {
        "list": completion(content=parts),
        "refusal": completion(content=None, refusal="Paris"),
        "stream": Chunks("Par", "is", STOP),
        "no finish": completion(None, content="Paris"),
        "field": completion(content="Paris", reasoning="Hmm"),
        "both fields": completion(content="Paris", reasoning="Hmm", reasoning_content="Hmm"),
        "block": completion(content="\n<think>Hmm</think>\n\nParis"),
        "unopened": completion(content="Hmm\n</think>\n\nParis"),
        "part": completion(content=[{"type": "thinking", "thinking": [{"text": "Hmm"}]}, *parts]),
    }
    runs = play_answers(player, mock, answers)
    assert {name: run["output"] for name, run in runs.items()} == dict.fromkeys(answers, "Paris")
    for name in ("field", "both fields", "block", "unopened", "part"):
        assert call_of(runs[name])["reasoning"] == "Hmm"


def test_a_reply_that_only_mentions_the_end_of_a_think_block_stays_whole(player, mock):
    texts = ["Write <think>, then </think>.", "It ends at `</think>`.", '{"tag": "</think>"}']
    runs = play_answers(player, mock, {text: text for text in texts})
    assert [runs[text]["output"] for text in texts] == texts


def test_a_filtered_or_cut_off_reply_is_an_outcome_and_the_log_says_which(player, mock):
    answers = {
        "length": Say("Once upon a", finish_reason="length"),
        "filtered": completion("content_filter", content=None),
        "only thought": Say("<think>Let me see", finish_reason="length"),
    }
    runs = play_answers(player, mock, answers)
    assert {
        n: (r["status"], r["ending"], call_of(r)["finish_reason"]) for n, r in runs.items()
    } == {
        "length": ("passed", "completed", "length"),
        "filtered": ("failed", "no_reply", "content_filter"),
        "only thought": ("failed", "no_reply", "length"),
    }


def test_characters_that_databases_refuse_are_stored(player, mock):
    answers = {
        "nul": "a\0b",
        "surrogate": "a\ud800b",
        "bytes": Raw(200, b'{"choices": [{"message": {"content": "a\xffb"}}]}'),
        "key": [Say(tool_calls=[("search", {"k\0": "\0"})], extra={"x\0": "\0"}), "Done"],
        "error": Raw(400, {"error": "a\0b"}),
    }
    spec = SEARCH | {"stub_rules": {"search": [{"result": {"r\0": "\0"}}]}}
    runs = play_answers(player, mock, answers, spec)
    assert call_of(runs["nul"])["reply"] == "a\0b"
    assert runs["surrogate"]["output"] == runs["bytes"]["output"] == "a\ufffdb"
    assert runs["key"]["turns"][0]["steps"][1]["result"] == {"r\0": "\0"}
    assert [name for name, run in runs.items() if run["status"] != "passed"] == ["error"]


def test_tool_calls_count_by_their_presence_however_they_are_written(player, mock):
    def calling(*calls, **message):
        return [completion("stop", content=None, tool_calls=list(calls), **message), "Done"]

    search = {"id": "a", "function": {"name": "search", "arguments": "{}"}}
    answers = {
        "no id": calling({"function": {"name": "search", "arguments": {"q": 1}}}),
        "same id": calling(search, search),
        "empty": [Say(tool_calls=[("search", "")]), "Done"],
        "cut off": [Say(tool_calls=[("search", '{"q')]), "Done"],
        "list": [Say(tool_calls=[("search", "[1]")]), "Done"],
        "unknown": [Say(tool_calls=[("other", {})]), "Done"],
        "signed": calling(search | {"signature": "s1"}, reasoning_content="Hmm", seal={"a": 1}),
    }
    runs = play_answers(player, mock, answers, SEARCH)
    assert {run["output"] for run in runs.values()} == {"Done"}
    history = {name: requests_for(mock, name)[1].body["messages"][2:] for name in answers}
    asked, result = history["no id"]
    assert asked["tool_calls"][0]["id"] == result["tool_call_id"] != ""
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"q": 1}
    assert len({message["tool_call_id"] for message in history["same id"][1:]}) == 2
    assert call_of(runs["cut off"])["tool_calls"][0]["arguments"] == '{"q'
    for name in ("empty", "cut off", "list"):
        assert history[name][0]["tool_calls"][0]["function"]["arguments"] == "{}"
    signed = history["signed"][0]
    assert (signed["reasoning_content"], signed["seal"]) == ("Hmm", {"a": 1})
    assert signed["tool_calls"][0]["signature"] == "s1"


def test_a_format_that_the_server_refuses_is_dropped(player, mock):
    def answer(request):
        if "response_format" in request.body:
            return Raw(400, {"error": "This is not supported."})
        if request.said == "Hello":
            return "Hi."
        return f"<think>{{no}}</think>```json\n{VERDICT}\n```"

    mock.answer(answer)
    rubrics = [{"type": "judge", "rubric": rubric} for rubric in ("Is polite.", "Is short.")]
    run = player.play(evaluations=rubrics)
    assert run["status"] == "passed"
    assert "It is {polite}." in run["evaluations"][0]["what_happened"]
    assert run["usage"]["input_tokens"] == 30
    assert calls_of(run)[1]["attempts"][0]["status"] == 400


def test_embeddings_are_matched_by_index_and_a_wrong_answer_is_an_error(player, mock):
    def answer(request):
        if not request.path.endswith("/embeddings"):
            return request.said
        texts = request.body["input"]
        if "missing" in texts:
            return Raw(200, {"data": [{"embedding": [1]}]})
        if "words" in texts:
            return Raw(200, {"data": [{"embedding": "AAAA"} for _ in texts]})
        vectors = [[0, 1] if text == "far" else [1, 0] for text in texts]
        return Raw(
            200, {"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)][::-1]}
        )

    mock.answer(answer)
    similar = {"evaluations": [{"type": "similar", "value": "wanted"}]}
    cases = {name: {"content": name, **similar} for name in ("missing", "words")}
    cases["order"] = {
        "transcript": [{"text": "far"}, {"text": "near"}],
        "evaluations": [{"type": "similar", "value": "wanted", "applies_to": "any"}],
    }
    runs = player.play_all(cases, embeddings={"model": "vectors"})
    assert runs["order"]["status"] == "passed"
    assert_errored(runs, dict.fromkeys(("missing", "words"), "one embedding for each text"))


@pytest.mark.skipif(not SAMPLES.exists(), reason="the recorded replies are not at hand")
def test_recorded_replies_of_real_servers_are_read(player, mock):
    def recorded(name, status=200):
        return Raw(status, (SAMPLES / name).read_bytes())

    plain = [
        f"{server}/{name}"
        for server in ("llama.cpp", "transformers")
        for name in ("normal.json", "stream.sse", "stream_usage.sse")
    ]
    calling = [f"llama.cpp/tool_{name}" for name in ("auto.json", "stream.sse")]
    failing = {"llama.cpp/error_context.json": "4096", "transformers/error_context.json": "2048"}
    answers = {name: recorded(name) for name in plain}
    answers |= {name: [recorded(name), "Done"] for name in calling}
    answers |= {name: recorded(name, 400) for name in failing}
    runs = play_answers(player, mock, answers)
    for name in plain:
        assert runs[name]["output"] == "The capital of France is Paris."
        assert runs[name]["usage"]["output_tokens"] == (None if "stream.sse" in name else 8)
    for name in calling:
        [call] = call_of(runs[name])["tool_calls"]
        assert (call["name"], json.loads(call["arguments"])) == ("get_weather", {"city": "Paris"})
    assert_errored(runs, failing)
