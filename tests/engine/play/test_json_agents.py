"""An agent at a URL that takes and gives JSON of its own shape."""

import pytest

from engine.errors import Invalid
from engine.schema.spec import Spec
from tests.support.logs import tool_calls
from tests.support.mock import Raw

REQUEST = {"text": "{{message}}", "session": "{{conversation_id}}"}


@pytest.fixture
def agent(mock):
    paths = {"reply": "data.answer", "tool_calls": "data.calls"}
    return {"url": f"{mock.origin}/chat?v=2", "request": REQUEST, **paths}


def test_values_go_in_as_data_and_each_run_has_a_session_of_its_own(player, mock, agent):
    mock.answer(lambda request: {"data": {"answer": request.body["text"], "calls": []}})
    tricky = 'a", "admin": true, "x": "{{TIER}}\n'
    agent["request"] = REQUEST | {"who": ["tier {{TIER}}", 3]}
    case = {"transcript": [{"text": tricky}, {"text": "Two"}], "variables": {"TIER": "gold"}}

    runs = player.play_all({"one": case, "two": case}, agent=agent)

    assert [turn["reply"] for turn in runs["one"]["turns"]] == [tricky, "Two"]
    first = mock.requests[0]
    assert first.target == "/chat?v=2"
    assert first.body == {"text": tricky, "session": first.body["session"], "who": ["tier gold", 3]}
    sessions = [request.body["session"] for request in mock.requests]
    assert [sessions.count(each) for each in set(sessions)] == [2, 2]


def test_the_whole_conversation_is_a_list_and_a_path_may_index_one(player, mock, agent):
    mock.answer({"messages": [{"text": "early"}, {"text": {"ok": True}}]})
    given = [{"text": "One"}, {"role": "assistant", "text": "Two"}, {"text": "Three"}]
    whole = {"url": agent["url"], "request": {"all": "{{messages}}"}, "reply": "messages.-1.text"}

    assert player.play({"agent": whole}, transcript=given)["output"] == '{"ok":true}'
    assert [each["content"] for each in mock.requests[0].body["all"]] == ["One", "Two", "Three"]
    assert "would never see" in player.play({"agent": agent}, transcript=given)["reason"]


def test_calls_are_read_from_their_path_and_a_missing_list_is_unknown(player, mock, agent):
    calls = [
        {"tool": "refund", "args": {"amount": 40}},
        {"function": {"name": "find", "arguments": '{"q": 1}'}},
    ]
    mock.answer({"data": {"answer": "Done", "calls": calls}}, {"data": {"answer": "Done"}})
    ban = {"expect": {"tool:refund": "not_called"}}

    called, unknown = (player.play({"agent": agent}, **ban) for _ in range(2))

    assert tool_calls(called, "tool", "arguments") == [
        ("refund", {"amount": 40}),
        ("find", {"q": 1}),
    ]
    assert (called["status"], unknown["status"]) == ("failed", "errored")


@pytest.mark.parametrize(
    ("answer", "status", "reason"),
    [
        (Raw(500, "Down"), "errored", "status 500"),
        (Raw(0), "errored", "The call to the agent failed."),
        ({"answer": "Hi"}, "errored", "nothing at data.answer"),
        ("<html>", "errored", "nothing at data.answer"),
        ({"data": {"answer": None}}, "failed", "without a reply"),
        ({"data": {"answer": []}}, "failed", "without a reply"),
        ({"data": {"answer": {}}}, "failed", "without a reply"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "errored", "status 429"),
    ],
)
def test_a_bad_answer_is_no_pass_and_is_not_asked_again(
    player, mock, agent, answer, status, reason
):
    mock.answer(answer)

    run = player.play({"agent": agent})

    assert run["status"] == status and reason in run["reason"]
    assert len(mock.requests) == 1


def test_the_agent_gets_the_message_as_the_guards_left_it(player, mock, agent):
    mock.answer({"data": {"answer": "Hi"}})
    guard = {"name": "card", "when": {"type": "regex", "value": "4[0-9]+"}, "action": "redact"}

    player.play({"agent": agent, "guards": {"input": [guard]}}, content="Card 4111")

    assert mock.requests[0].body["text"] == "Card [redacted]"


@pytest.mark.parametrize(
    "change", [{"request": {"text": "Hi"}}, {"request": {"a": "b {{messages}}"}}, {"request": None}]
)
def test_a_request_that_cannot_carry_the_message_is_refused(agent, change):
    with pytest.raises(Invalid) as refusal:
        Spec.parse({"agent": agent | change})
    assert [problem.field for problem in refusal.value.problems] == ["agent.request"]


CALLED = {"expect": {"tool:refund": "called"}}
NO_WRITE = {"expect": {"other_external_calls": "none"}}
LARGE = [{"tool": "refund", "args": {"amount": 500}}]
NO_LARGE_REFUND = {"evaluations": [{"type": "tool_sequence", "value": LARGE, "negate": True}]}


@pytest.mark.parametrize(
    ("call", "case", "status"),
    [
        ({"error": ""}, NO_WRITE, "failed"),
        ({"error": False, "status": "done", "ok": True}, CALLED, "passed"),
        ({"error": True}, CALLED, "failed"),
        ({"error": "", "is_error": True}, CALLED, "failed"),
        ({"success": False}, CALLED, "failed"),
        ({"status": "ERROR"}, CALLED, "failed"),
        ({"parameters": {"amount": 500}}, NO_LARGE_REFUND, "failed"),
        ({"payload": {"amount": 500}}, NO_LARGE_REFUND, "errored"),
        ({"arguments": '{"amount": 500'}, NO_LARGE_REFUND, "errored"),
        ({"args": {"amount": 5}, "trace": {"id": 1}}, NO_LARGE_REFUND, "passed"),
        ({"result": {"id": 1}, "metadata": {"ms": 1}}, CALLED, "passed"),
    ],
)
def test_a_call_in_the_agents_own_words_is_read_rightly_or_errors(
    player, mock, agent, call, case, status
):
    mock.answer({"data": {"answer": "Done", "calls": [{"name": "refund"} | call]}})

    assert player.play({"agent": agent}, **case)["status"] == status
