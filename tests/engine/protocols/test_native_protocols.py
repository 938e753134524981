"""These tests cover what only Responses or Messages has, and the SDKs behind them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from engine.protocols.registry import PROTOCOLS, default_protocol
from tests.support.answers import calls_of
from tests.support.mock import Mock, Raw
from tests.support.vendors import (
    SIGNATURE,
    Answer,
    named_event,
    output_message,
    response_of,
    speak,
    stream_of,
    written,
)

TOOLS = {"tools": [{"id": "search"}]}
SEARCH = Answer(calls=(("search", {"q": "mug"}),), reasoning="Look it up.")
STUBS = {"search": "found"}
ASK_ALL = """
import sys
from tests.support.player import Player

player = Player()
for protocol in ("chat", "responses", "messages"):
    print(protocol, sorted({"openai", "anthropic"} & sys.modules.keys()))
    player.provider(sys.argv[1], protocol=protocol)
    assert player.play()["status"] == "passed"
"""


def refusal(message, status=400):
    return Raw(status, {"error": {"message": message}})


def test_an_sdk_is_imported_when_needed_and_sends_nothing_of_the_operators(mock):
    names = ["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"]
    names += ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"]
    operators = dict.fromkeys(names, "operators-own")
    speak(mock, Answer("Hi"))
    with Mock() as elsewhere:
        for vendor in ("OPENAI", "ANTHROPIC"):
            operators[f"{vendor}_BASE_URL"] = elsewhere.url
            operators[f"{vendor}_CUSTOM_HEADERS"] = "X-Team: operators-own"
        done = subprocess.run(
            [sys.executable, "-c", ASK_ALL, mock.url],
            env=os.environ | operators | {"HTTP_PROXY": elsewhere.origin, "NO_PROXY": ""},
            cwd=Path(__file__).parents[3],
            capture_output=True,
            text=True,
        )
    assert done.stdout.splitlines() == ["chat []", "responses []", "messages ['openai']"]
    assert (done.returncode, len(mock.requests), elsewhere.requests) == (0, 3, []), done.stderr
    for request in mock.requests:
        assert "operators-own" not in f"{request.headers} {request.body} {request.target}"
        assert "Authorization" not in request.headers


@pytest.mark.parametrize(
    ("base_url", "protocol"),
    [
        ("https://api.openai.com/v1", "responses"),
        ("https://EU.api.openai.com/v1", "responses"),
        ("https://api.anthropic.com", "messages"),
        ("https://api.openai.com.example/v1", "chat"),
        ("https://notapi.openai.com/v1", "chat"),
        ("https://gateway.example/api.anthropic.com", "chat"),
    ],
)
def test_only_a_vendors_own_host_has_its_protocol_by_default(base_url, protocol):
    assert default_protocol(base_url) == protocol


@pytest.mark.parametrize("end", ["", "/", "/v1", "/v1/messages"])
def test_anthropics_base_url_works_with_or_without_its_version(end):
    url = PROTOCOLS["messages"].url(f"https://api.anthropic.com{end}?a=1")
    assert url == "https://api.anthropic.com/v1/messages?a=1"


def test_sampling_parameters_go_with_the_version_that_takes_them(player, mock):
    from anthropic._constants import ANTHROPIC_API_VERSION

    player.change_provider(protocol="messages")
    mock.answer(Raw(200, written("messages", Answer("Hi"))[0]))
    player.play()
    player.play({"parameters": {"temperature": 0, "stop": "END"}})
    versions = [request.headers["anthropic-version"] for request in mock.requests]
    assert versions == [ANTHROPIC_API_VERSION, "2023-06-01"]
    assert [mock.requests[1].body[name] for name in ("temperature", "stop_sequences")] == [
        0,
        ["END"],
    ]


def test_messages_sends_a_default_limit_and_lowers_it_to_the_models_own(player, mock):
    player.change_provider(protocol="messages")
    speak(mock, refusal("max_tokens: 16384 > 8192, which is the maximum allowed"), Answer("Hi"))
    assert player.play()["output"] == "Hi"
    assert [request.body["max_tokens"] for request in mock.requests] == [16384, 8192]


@pytest.mark.parametrize(
    ("protocol", "parameters"),
    [("responses", {}), ("messages", {"thinking": {"type": "enabled", "budget_tokens": 1024}})],
)
def test_no_call_is_made_if_the_budget_is_below_the_lowest_limit(
    player, mock, protocol, parameters
):
    player.change_provider(protocol=protocol, prices={"m": {"input": "0", "output": "100"}})
    player.run_budget = "0.0015"  # This buys 15 tokens.
    run = player.play({"model": "m", "parameters": parameters})
    assert (run["error_code"], mock.requests) == ("budget_below_step", [])


def test_a_tool_call_that_was_cut_off_is_not_made(player, mock):
    player.change_provider(protocol="messages")
    speak(mock, Answer(calls=(("search", {"q": "mu"}),), ending="cut"), Answer("Sorry."))
    run = player.play(TOOLS, stubs=STUBS)
    assert run["turns"][0]["steps"][1]["status"] == "refused"
    assert mock.requests[1].body["messages"][-1]["content"][0]["is_error"] is True


@pytest.mark.parametrize("protocol", ["responses", "messages"])
def test_ids_that_repeat_or_that_the_protocol_refuses_are_replaced(player, mock, protocol):
    player.change_provider(protocol=protocol)
    reply = json.dumps(written(protocol, SEARCH)[0])
    calls = [reply.replace('"call_1_0"', f'"{each}"') for each in ("a", "a", "search:0" * 9)]
    speak(mock, *(Raw(200, each) for each in calls), Answer("Done"))
    assert player.play(TOOLS, stubs=STUBS)["output"] == "Done"

    body = mock.requests[-1].body
    items = body.get("input") or [block for each in body["messages"] for block in each["content"]]
    if protocol == "responses":
        ids = [item["call_id"] for item in items if "call_id" in item]
    else:
        ids = [item.get("id") or item["tool_use_id"] for item in items if "tool" in item["type"]]
    assert ids[::2] == ids[1::2] and len(set(ids)) == 3 and all(each.isalnum() for each in ids)


@pytest.mark.parametrize("test_type", ["runner", "streaming"])
def test_commentary_is_sent_back_but_is_not_the_answer(player, mock, test_type):
    player.change_provider(protocol="responses")
    aside = output_message("Thinking aloud.", "msg_0", phase="commentary")
    call = written("responses", SEARCH)[0]["output"][-1]
    outputs = [[aside, call], [aside, output_message("It is ten.", phase="final_answer")]]
    answers = [
        stream_of("responses", events) if test_type == "streaming" else Raw(200, reply)
        for reply, events in map(response_of, outputs)
    ]
    mock.answer(*answers)
    run = player.play(TOOLS, test_type=test_type, stubs=STUBS)

    calling, answering = calls_of(run)
    assert (run["output"], answering["reasoning"]) == ("It is ten.", "Thinking aloud.")
    assert (calling["reply"], calling["aside"], answering["aside"]) == (
        "Thinking aloud.",
        None,
        None,
    )
    assert mock.requests[1].body["input"][-3:-1] == outputs[0]


def test_reasoning_that_another_account_encrypted_is_left_out(player, mock):
    player.change_provider(protocol="responses")
    unreadable = refusal("The encrypted content for item rs_1 could not be verified.")
    speak(mock, SEARCH, unreadable, Answer("Done"))
    assert player.play(TOOLS, stubs=STUBS)["output"] == "Done"
    refused, accepted = (json.dumps(request.body) for request in mock.requests[1:])
    assert SIGNATURE in refused and SIGNATURE not in accepted and "fc_call" not in accepted


def test_a_response_that_failed_or_stopped_for_an_unknown_reason_is_an_error(player, mock):
    player.change_provider(protocol="responses")
    reply = written("responses", Answer("Half"))[0]
    failed = reply | {"status": "failed", "error": {"code": "invalid_prompt", "message": "No way."}}
    flat = {"type": "error", "code": "invalid_prompt", "message": "No way."}
    for answer, reason in [
        (Raw(200, failed), "No way"),
        (stream_of("responses", [{"type": "response.failed", "response": failed}]), "No way"),
        (stream_of("responses", [], named_event(flat)), "No way"),
        (Raw(200, reply | {"status": "cancelled"}), "with the reason cancelled"),
    ]:
        mock.answer(answer)
        run = player.play(test_type="streaming")
        assert run["status"] == "errored" and reason in run["reason"]


def test_a_parameter_that_only_chat_has_is_sent_and_its_refusal_is_explained(player, mock):
    player.change_provider(protocol="responses")
    mock.answer(refusal("Unknown parameter: 'seed'."))
    run = player.play({"parameters": {"seed": 0}})
    assert mock.requests[0].body["seed"] == 0
    assert "has no seed. Remove it from the parameters, or set" in run["reason"]
