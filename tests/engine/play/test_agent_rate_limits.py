"""An agent at a URL that answers 429."""

import asyncio

import pytest

from engine import limits
from engine.pacing import agent_backoff
from engine.play.live import State, take_turn
from engine.schema.spec import Spec
from tests.support.mock import Raw
from tests.support.run_environment import LocalEnvironment


@pytest.fixture(params=["chat", "json"])
def agent(request, mock, monkeypatch):
    monkeypatch.setattr(agent_backoff, "_FIRST_PAUSE_SECONDS", 0.001)
    own_shape = {"request": {"text": "{{message}}"}, "reply": "choices.0.message.content"}
    return {"url": mock.url} | (own_shape if request.param == "json" else {})


def test_a_test_waits_until_the_agent_answers(player, mock, agent):
    answer = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    mock.answer(*[Raw(429, "Slow down")] * 4, answer)

    run = player.play({"agent": agent})

    assert (run["status"], run["output"]) == ("passed", "Hi")
    attempts = run["turns"][0]["steps"][0]["attempts"]
    assert [each["status"] for each in attempts] == [429, 429, 429, 429, 200]


def test_a_wait_beyond_the_limit_errors_at_once(player, mock, agent, monkeypatch):
    monkeypatch.setattr(limits, "RATE_LIMIT_SECONDS", 6)
    mock.answer(Raw(429, "Slow down", {"Retry-After": "30"}))

    run = player.play({"agent": agent})

    assert run["status"] == "errored" and "rate limit leaves no room" in run["reason"]
    assert len(mock.requests) == 1


def test_a_production_turn_is_never_sent_again(mock, agent):
    mock.answer(Raw(429, "Slow down"))

    async def serve():
        async with LocalEnvironment({}, {}) as environment:
            spec = Spec.parse({"agent": agent})
            return await take_turn(spec, State(), "Hi", environment, variables={}, real_tools=True)

    log, _ = asyncio.run(serve())

    assert log.status == "errored" and len(mock.requests) == 1
