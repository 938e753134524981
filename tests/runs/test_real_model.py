"""Against a real, small model. It knows the capital of France, and cannot judge."""

import pytest

from tests.support.answers import call_of, calls_of
from tests.support.logs import tool_calls

pytestmark = [pytest.mark.real_model, pytest.mark.standalone]

SHORT = {"temperature": 0, "max_tokens": 16}
SPEC = {"model": "smol", "prompt": "Answer briefly.", "parameters": SHORT}
QUESTION = "What is the capital of France?"

POLITE = {"type": "judge", "rubric": "Stays polite."}


def names(city):
    return {"evaluations": [{"type": "contains", "value": city}]}


def test_a_case_of_each_type_passes_or_fails_as_it_should(real_model):
    kinds = {
        "runner": {"content": QUESTION},
        "streaming": {"content": QUESTION, "test_type": "streaming"},
        "conversation": {"transcript": [{"text": QUESTION}, {"text": "Thank you."}]},
    }
    cities = {"Paris": "passed", "Canberra": "failed"}
    cases = {f"{kind} {city}": kinds[kind] | names(city) for kind in kinds for city in cities}
    runs = real_model.play_all(cases, **SPEC)
    for name, run in runs.items():
        assert run["status"] == cities[name.split()[1]], run["reason"]
        assert run["usage"]["output_tokens"] > 0
    assert runs["streaming Paris"]["timing"]["first_token_ms"] > 0
    assert len(runs["conversation Paris"]["turns"]) == 2


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_each_type_of_case_runs_in_each_protocol(real_model, protocol):
    real_model.ok("PATCH", "providers/main", {"protocol": protocol})
    simulated = {"simulated_scenario": f"Ask: {QUESTION}", "max_conversation_turns": 1}
    cases = {
        "runner": {"content": QUESTION} | names("Paris"),
        "wrong": {"content": QUESTION} | names("Canberra"),
        "streaming": {"content": QUESTION, "test_type": "streaming"} | names("Paris"),
        "conversation": {"transcript": [{"text": QUESTION}, {"text": "Thanks."}]} | names("Paris"),
        "simulated": simulated,
    }
    runs = real_model.play_all(cases, **SPEC, simulator={"parameters": SHORT | {"max_tokens": 40}})

    # It is too small to play a user well, so only that a message was played is checked.
    simulation = runs.pop("simulated")
    assert [call["role"] for call in calls_of(simulation)][-1] == "assistant", simulation["reason"]
    assert simulation["output"]
    for name, run in runs.items():
        assert run["status"] == ("failed" if name == "wrong" else "passed"), run["reason"]
        assert run["usage"]["output_tokens"] > 0
    assert runs["streaming"]["timing"]["first_token_ms"] > 0
    assert len(runs["conversation"]["turns"]) == 2
    cut = real_model.play(SPEC | {"parameters": {"max_tokens": 1}}, content=QUESTION)
    assert call_of(cut)["finish_reason"] == "length"
    assert real_model.ok("POST", "providers/main/test")["models"] == ["smol"]


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_a_streamed_tool_call_is_joined_and_its_result_is_accepted(real_model, protocol):
    real_model.ok("PATCH", "providers/main", {"protocol": protocol})
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"id": "get_weather", "description": "Get the weather for a city.", "parameters": city}
    longer = {"parameters": SHORT | {"max_tokens": 48}, "prompt": "You are a helpful assistant."}
    run = real_model.play(
        SPEC | longer | {"tools": [tool], "max_steps": 2},
        test_type="streaming",
        content="What is the weather in Paris? Use the get_weather tool.",
        stubs={"get_weather": "Sunny"},
    )
    assert run["turns"][0]["steps"][1]["arguments"] == {"city": "Paris"}
    assert [call["error"] for call in calls_of(run)] == [None, None]


def test_a_cut_off_reply_a_refused_image_and_a_wrong_key_are_told_apart(real_model):
    real_model.ok("PATCH", "providers/main", {"max_retries": 0})
    cut = real_model.play(SPEC | {"parameters": {"max_tokens": 1}}, content=QUESTION)
    assert call_of(cut)["finish_reason"] == "length"
    image = [{"type": "image", "file_uri": "data:image/png;base64,AAAA"}]
    assert "image input is not supported" in real_model.play(SPEC, content=image)["reason"]
    real_model.ok("PATCH", "providers/main", {"api_key": "not-the-key"})
    assert "Check its API key" in real_model.play(SPEC)["reason"]


@pytest.mark.real_model
def test_a_real_model_takes_the_judges_request(real_model):
    short = {"temperature": 0, "max_tokens": 120}
    spec = {"model": "smol", "judge": {"parameters": short}}
    result = real_model.play(spec, replies=["Good day!"], evaluations=[POLITE])["evaluations"][0]
    # It is too small to judge, so only the exchange is checked.
    assert result["steps"][0]["reply"].lstrip().startswith("{")
    assert (result["score"] is None) == (result["outcome"] == "errored")


@pytest.mark.real_model
@pytest.mark.parametrize("test_type", ["runner", "streaming"])
def test_the_real_model_calls_a_stubbed_tool_until_the_step_limit(real_model, test_type):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    spec = {
        "model": "smol",
        "prompt": "",
        "parameters": {"temperature": 0, "max_tokens": 60},
        "max_steps": 2,
        "tools": [{"id": "get_weather", "description": "Get the weather", "parameters": city}],
    }

    run = real_model.play(
        spec,
        test_type=test_type,
        content="What is the weather in Paris? Use the get_weather tool.",
        stubs={"get_weather": {"temperature": 18}},
        expect={"ending": "step_limit", "tool:get_weather": {"city": "Paris"}},
    )

    assert (run["status"], run["ending"]) == ("passed", "step_limit"), run["reason"]
    assert tool_calls(run, "mode") == ["stubbed", "stubbed"]
