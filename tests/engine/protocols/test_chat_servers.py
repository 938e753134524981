"""Servers that imitate Chat Completions add to it, and expect their additions back."""

import json

import pytest

from engine.protocols.chat.reader import ChatReader
from engine.protocols.reply_buffer import ReplyBuffer
from tests.support.answers import call_of
from tests.support.mock import STOP, Chunks, Raw, Say, delta

TOOLS = {"tools": [{"id": "search"}]}
CALL = {"index": 0, "id": "abc123XYZ", "function": {"name": "search", "arguments": "{}"}}


def sent_back(player, mock, *deltas):
    """Stream these deltas and a tool call, and return the message in the next request."""
    mock.answer(Chunks(*deltas, delta(tool_calls=[CALL]), STOP), "Done")
    run = player.play(TOOLS, test_type="streaming", stubs={"search": "found"})
    assert run["output"] == "Done", run["reason"]
    return mock.requests[1].body["messages"][-2]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_an_event_may_have_several_data_lines_however_its_bytes_arrive(line_end):
    events = [json.dumps(each, indent=1).splitlines() for each in (delta(content="Hi"), STOP)]
    lines = [*(f"data: {line}" for line in events[0]), "", *(f"data:{line}" for line in events[1])]
    data = line_end.join(lines).encode()
    for size in (1, 2, 7, len(data)):
        reader = ChatReader(ReplyBuffer(), [])
        for start in range(0, len(data), size):
            reader.feed(data[start : start + size])
        reader.end()
        assert ("".join(reader.reply.text), reader.reply.finish_reason) == ("Hi", "stop")


def test_a_label_in_every_delta_is_not_joined(player, mock):
    thought = delta(channel="analysis", reasoning="la", speaker="planner")
    message = sent_back(player, mock, thought, thought)
    assert "channel" not in message
    assert (message["speaker"], message["reasoning"]) == ("planner", "lala")


def test_fragments_of_reasoning_details_are_merged(player, mock):
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": each} for each in ("A", "B")]
    fragments = [
        text | {"text": "Let me ", "signature": ""},
        text | {"text": "look."},
        text | {"text": None, "signature": "signed"},
        text | {"text": "Again.", "index": 1},
        *sealed,
    ]
    message = sent_back(player, mock, *(delta(reasoning_details=[each]) for each in fragments))
    assert message["reasoning_details"] == [
        text | {"text": "Let me look.", "signature": "signed"},
        text | {"text": "Again.", "index": 1},
        *sealed,
    ]


@pytest.mark.parametrize("test_type", ["runner", "streaming"])
def test_empty_reasoning_beside_a_tool_call_is_sent_back(player, mock, test_type):
    mock.answer(Say(tool_calls=[("search", {})], extra={"reasoning_content": ""}), "Done")
    player.play(TOOLS, test_type=test_type, stubs={"search": "found"})
    assert mock.requests[1].body["messages"][-2]["reasoning_content"] == ""


def test_call_ids_are_shortened_for_a_server_that_refuses_them(player, mock):
    words = "Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9."
    mock.answer(Say(tool_calls=[("search", {})]), Raw(400, {"message": words}), "Done")
    assert player.play(TOOLS, stubs={"search": "found"})["output"] == "Done"
    *_, asked, result = mock.requests[2].body["messages"]
    assert asked["tool_calls"][0]["id"] == result["tool_call_id"]
    assert len(result["tool_call_id"]) == 9

    mock.answer(Say(tool_calls=[("search", {})]), Raw(400, {"message": words}))
    assert player.play(TOOLS, stubs={"search": "found"})["status"] == "errored"


def test_a_refusal_of_tools_says_how_to_switch(player, mock):
    words = (
        "Function tools with reasoning_effort are not supported for gpt-5.4 in "
        "/v1/chat/completions. Please use /v1/responses instead."
    )
    mock.answer(Raw(400, {"error": {"message": words, "param": "reasoning_effort"}}))
    run = player.play(TOOLS)
    assert "Set the provider's protocol to responses" in run["reason"]
    assert len(call_of(run)["attempts"]) == 1
