import openai
import pytest

from tests.support.mock import Chunks, Raw, Say
from tests.support.shop import answer, calls, guard, heard, serve, tools

CLIENT = openai.OpenAI(base_url="http://127.0.0.1", api_key="none")  # Costly to build.
HELLO = [{"role": "user", "content": "Hello"}]
LOCATE = {"type": "function", "function": {"name": "locate", "parameters": {"type": "object"}}}


def chat(team, key=None):
    return CLIENT.with_options(
        base_url=str(team.base_url), api_key=key or team.key
    ).chat.completions


def streamed(team, **request):
    with chat(team).stream(**request, stream_options={"include_usage": True}) as arriving:
        return arriving.get_final_completion()


def plain(team, **request):
    return chat(team).create(**request)


both_ways = pytest.mark.parametrize("ask", [plain, streamed])


@both_ways
def test_the_callers_history_is_answered_with_the_specs_own_parameters(team, mock, ask):
    serve(team, prompt="For {{SHOP}}.", guards={"input": [guard("idiot", "block")]})
    mock.answer("Good day to you")
    said = [("system", "Be brief."), ("user", "idiot"), ("assistant", "No."), ("user", "Hello")]
    reply = ask(
        team.with_scopes("invoke"),
        model="bot",
        messages=[{"role": role, "content": text} for role, text in said],
        temperature=2,
        user="someone",
        extra_body={"variables": {"SHOP": "Acme"}},
    )
    [choice] = reply.choices
    assert (choice.message.content, choice.finish_reason) == ("Good day to you", "stop")
    assert (reply.model, reply.usage.total_tokens) == ("bot", 15)
    sent = mock.requests[0].body
    assert [each["content"] for each in sent["messages"]] == ["For Acme.\n\nBe brief.", "Hello"]
    assert "temperature" not in sent
    assert "Ignored: temperature." in team.read(f"runs/{reply.run}")["warnings"][-1]


@both_ways
def test_a_tool_that_the_caller_runs_resumes_the_same_turn(team, mock, shop, ask):
    serve(team, tools=tools(shop))
    mock.answer(calls("refund"), calls("locate", exact=True), "Sent to Oslo.")
    request = {"model": "bot", "tools": [LOCATE]}
    paused = ask(team, messages=HELLO, **request)
    message = paused.choices[0].message
    [call] = message.tool_calls
    assert (call.function.name, call.function.arguments) == ("locate", '{"exact":true}')
    assert (paused.choices[0].finish_reason, paused.usage.total_tokens) == ("tool_calls", 30)

    messages = [*HELLO, message, {"role": "tool", "tool_call_id": call.id, "content": "Oslo"}]
    done = ask(team, messages=messages, **request)
    assert (done.choices[0].message.content, done.usage.total_tokens) == ("Sent to Oslo.", 15)
    assert (done.run, len(shop.requests), heard(mock)[-1]) == (paused.run, 1, "Oslo")
    assert "lost" in heard(mock)[2]  # The model still has the result of the server's own call.
    with pytest.raises(openai.ConflictError):
        ask(team, messages=messages, **request)


def test_the_turn_after_a_callers_tool_sends_the_providers_own_message_back(team, mock, shop):
    serve(team, tools=tools(shop))
    asked = [("locate", {"exact": True}), ("refund", {}), ("locate", {})]
    mock.answer(Say(tool_calls=asked, extra={"reasoning_content": "Hmm."}), "In Oslo.", "Bye.")
    messages, request = [*HELLO], {"model": "bot", "tools": [LOCATE]}
    for result in ("Oslo", "Norway"):
        message = plain(team, messages=messages, **request).choices[0].message
        ours = message.tool_calls[0].id
        messages += [message, {"role": "tool", "tool_call_id": ours, "content": result}]
    messages.append(plain(team, messages=messages, **request).choices[0].message)
    messages.append({"role": "user", "content": "Thanks."})

    plain(team, messages=messages, **request)
    resumed, later = (each.body["messages"] for each in mock.requests[1:])
    assert later[: len(resumed)] == resumed and resumed[-4]["reasoning_content"] == "Hmm."
    assert heard(mock)[-2:] == ["In Oslo.", "Thanks."]

    unknown = "call_" + "0" * 32
    call = {"id": unknown, "type": "function", "function": {"name": "locate", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": unknown, "content": "Oslo"}
    plain(team, messages=[*HELLO, {"role": "assistant", "tool_calls": [call]}, result], **request)
    *_, calling, answered = mock.requests[-1].body["messages"]
    assert calling["tool_calls"][0]["id"] == answered["tool_call_id"]
    assert len(answered["tool_call_id"]) == 9, "a call that has expired gets an id that all accept"


def test_tool_results_from_elsewhere_are_taken_as_history(team, mock):
    serve(team)
    call = {"id": "x", "type": "function", "function": {"name": "locate", "arguments": "{}"}}
    asked = {"role": "assistant", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "x", "content": "Oslo"}
    plain(team, model="bot", messages=[*HELLO, asked, result], tools=[LOCATE], tool_choice="none")
    assert heard(mock) == ["Hello", None, "Oslo"]
    assert not mock.requests[0].body.get("tools")


def test_a_card_is_answered_through_the_api_and_the_conversation_goes_on(team, mock, shop):
    serve(team, tools=tools(shop), approvals={"refund": "user"})
    mock.answer(calls("refund"), "Done.", Say("And", finish_reason="length"))
    paused = plain(team, model="bot", messages=HELLO)
    assert (paused.choices[0].message.tool_calls, paused.pending["type"]) == (None, "approval")
    assert answer(team, paused.model_extra, approve=True)["content"] == "Done."
    same = {"conversation_id": paused.conversation_id}
    more = plain(team, model="bot", messages=[{"role": "user", "content": "More"}], extra_body=same)
    assert (heard(mock)[-2:], more.choices[0].finish_reason) == (["Done.", "More"], "length")


def test_refusals_have_openais_shape_and_name_the_field(team, mock):
    serve(team)
    last = {"role": "assistant", "content": "Hi"}
    for key, changes, status, param in [
        ("wrong", {}, 401, None),
        (team.with_scopes("read").key, {}, 403, None),
        (None, {"model": "nobody"}, 404, None),
        (None, {"n": 2}, 400, "n"),
        (None, {"extra_body": {"variabels": {}}}, 400, "variabels"),
        (None, {"messages": [*HELLO, last]}, 400, "messages"),
        (None, {"messages": [{"role": "usr"}]}, 400, "messages.0.role"),
        (None, {"messages": [{"role": "user", "content": ""}]}, 400, "messages.0.content"),
    ]:
        with pytest.raises(openai.APIStatusError) as raised:
            chat(team, key).create(**{"model": "bot", "messages": HELLO} | changes)
        assert (raised.value.status_code, raised.value.param) == (status, param)
        assert raised.value.body.keys() == {"message", "type", "param", "code"}
    assert mock.requests == []


@both_ways
def test_the_client_does_not_repeat_a_failed_turn_by_itself(team, mock, ask):
    serve(team)
    mock.answer(Raw(500))
    with pytest.raises(openai.InternalServerError) as raised:
        ask(team, model="bot", messages=HELLO)
    assert (raised.value.code, len(mock.requests)) == ("turn_failed", 1)


def test_a_stream_that_breaks_raises_in_the_client(team, mock):
    serve(team)
    mock.answer(Chunks("The total is", 0.1, broken=True))
    with pytest.raises(openai.APIError) as raised:
        streamed(team, model="bot", messages=HELLO)
    assert raised.value.code == "turn_failed"


@pytest.mark.real_model
@pytest.mark.standalone
def test_the_official_client_talks_to_an_assistant_on_the_real_model(real_model):
    short = {"temperature": 0, "max_tokens": 16}
    serve(real_model, model="smol", prompt="Answer briefly.", parameters=short)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    replies = [ask(real_model, model="bot", messages=question) for ask in (plain, streamed)]
    texts = [reply.choices[0].message.content for reply in replies]
    assert all("Paris" in text for text in texts)
    assert all(reply.usage.completion_tokens > 0 for reply in replies)
    runs = real_model.all("runs", source="api")[::-1]
    assert [(run["id"], run["output"]) for run in runs] == [
        (reply.run, text) for reply, text in zip(replies, texts, strict=True)
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_a_providers_content_filter_is_reported_as_the_finish_reason(team, mock, stream):
    serve(team)
    refusal = Raw(400, {"error": {"code": "content_filter", "message": "Filtered."}})
    for filtered in (Say("Half", finish_reason="content_filter"), refusal):
        mock.answer(filtered)
        reply = plain(team, model="bot", messages=HELLO, stream=stream)
        last = list(reply)[-1] if stream else reply
        assert last.choices[0].finish_reason == "content_filter"
        assert team.read(f"runs/{last.run}")["ending"] == "no_reply"
