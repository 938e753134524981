import asyncio

import pytest

from engine.play.cases import run_case
from engine.play.live import State, take_turn
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.logs import statuses, tool_calls
from tests.support.mock import Say
from tests.support.run_environment import LocalEnvironment

REFUNDED = {"name": "refund", "arguments": '{"amount": 40}', "result": {"ok": True}}
PROMISE = {
    "name": "promise",
    "when": {"type": "contains", "value": "guarantee"},
    "action": "regenerate",
    "reply": "Sorry.",
}


def reporting(text, calls):
    return Say(text, extra={"tool_calls_made": calls})


def test_an_agent_at_a_url_is_checked_on_the_calls_that_it_reports(player, mock):
    player.secret("TOKEN", mock.origin, "agent-token")
    answers = {
        "refund": reporting("Refunded.", [REFUNDED]),
        "ask": Say(tool_calls=[("confirm", {})]),
        "garble": reporting("Refunded.", "refund"),
    }
    mock.answer(lambda request: answers[request.said])
    forty = {"expect": {"tool:refund": {"amount": 40}}}
    runs = player.play_all(
        {
            "twice": {"transcript": [{"text": "refund"} | forty] * 2},
            "streamed": forty | {"content": "refund", "test_type": "streaming"},
            "other call": {"content": "refund", "expect": {"other_external_calls": "none"}},
            "waits": {"content": "ask"},
            "garbled": {"content": "garble"},
            "stubbed": {"content": "never sent", "stubs": {"refund": {}}},
        },
        agent={"url": mock.url, "headers": {"X-Key": {"secret": "TOKEN"}}},
    )

    assert list(statuses(runs).values()) == ["passed"] * 2 + ["failed"] * 2 + ["errored"] * 2
    assert tool_calls(runs["streamed"], "mode") == ["reported"]
    assert runs["waits"]["ending"] == "waiting"
    assert "stubs cannot apply" in runs["stubbed"]["reason"]
    assert {request.headers["X-Key"] for request in mock.requests} == {"agent-token"}
    longest = max((request.body["messages"] for request in mock.requests), key=len)
    assert longest[1] == {"role": "assistant", "content": "Refunded."}


def test_a_ban_on_calls_passes_on_an_empty_report_and_errors_without_one(player, mock):
    mock.answer(lambda request: reporting("Hi.", []) if request.said == "none" else "Hi.")
    sequence = {"type": "tool_sequence", "value": ["refund"]}
    bans = {
        "expect": {"tool:refund": "not_called", "other_external_calls": "none"},
        "evaluations": [sequence | {"negate": True}, sequence | {"value": [], "mode": "exact"}],
    }
    runs = player.play_all(
        {
            "none": bans | {"content": "none"},
            "streamed": bans | {"content": "none", "test_type": "streaming"},
            "silent": bans,
            "silent once": bans | {"transcript": [{"text": "Hello"}, {"text": "none"}]},
            "path": {"evaluations": [{"type": "baseline"}]},
        },
        agent={"url": mock.url},
    )

    assert list(statuses(runs).values()) == ["passed"] * 2 + ["errored"] * 3
    assert [each["outcome"] for each in runs["silent"]["evaluations"]] == ["errored"] * 4
    assert all("tool_calls_made" in runs[name]["reason"] for name in ("silent", "path"))


def test_a_guard_does_not_ask_an_agent_again_once_it_has_acted(player, mock):
    mock.answer("I guarantee it.", reporting("I guarantee it.", [REFUNDED]))

    run = player.play({"agent": {"url": mock.url}, "guards": {"output": [PROMISE]}})

    assert (run["output"], run["turns"][0]["decisions"]) == ("Sorry.", ["regenerate", "replace"])


def with_attached(answer, play):
    """The log of `play(spec, environment)`, and what an agent that gives this answer was asked."""
    requests = []
    rules = {"lookup": [{"result": "shared"}], "stock": [{"result": "shared"}]}
    spec = Spec.parse({"agent": {"attached": True, "revision": "abc"}, "stub_rules": rules})

    class RunEnvironment(LocalEnvironment):
        async def ask_attached(self, needs, revision, request):
            requests.append(request | {"revision": revision})
            return answer

    async def run():
        async with RunEnvironment() as environment:
            return await play(spec, environment)

    return asyncio.run(run()), requests


def attached_case(answer, **fields):
    case = Case.parse({"name": "case", **fields})
    return with_attached(answer, lambda spec, environment: run_case(spec, case, environment))


def test_an_attached_agent_gets_the_history_and_the_stubs_in_their_order():
    usage = {"input_tokens": 7, "output_tokens": 2}
    log, (first, second) = attached_case(
        {"text": "Hi.", "tool_calls": [REFUNDED | {"stubbed": True}], "usage": usage},
        transcript=[{"text": "One"}, {"text": "Two"}],
        stubs={"stock": 3},
        stub_rules={"lookup": [{"error": "Own", "times": 1}]},
    )

    assert (first["conversation"], second["turn"]) == (second["conversation"], 2)
    assert [message["content"] for message in second["messages"]] == ["One", "Hi.", "Two"]
    assert (second["revision"], second["stubs"]) == ("abc", {"stock": 3})
    assert second["stub_rules"] == {"lookup": [{"error": "Own", "times": 1}, {"result": "shared"}]}
    assert [call.mode for call in log.tool_calls()] == ["stubbed"] * 2
    assert (log.status, log.usage.input_tokens, log.usage.cost) == ("passed", 14, None)


@pytest.mark.parametrize(
    ("answer", "status", "ending"),
    [
        ({"text": "Approve?", "waiting": True}, "failed", "waiting"),
        ({"text": None}, "failed", "no_reply"),
        ({"text": "Half", "error": "KeyError"}, "errored", "error"),
    ],
)
def test_an_attached_turn_without_a_reply_does_not_pass(answer, status, ending):
    log, _ = attached_case(answer, content="Hi")

    assert (log.status, log.ending) == (status, ending)


def test_an_attached_agent_is_refused_streams_and_production_turns():
    streamed, asked = attached_case({}, content="Hi", test_type="streaming")
    (served, _), also_asked = with_attached(
        {},
        lambda spec, environment: take_turn(
            spec, State(), "Hi", environment, variables={}, real_tools=True
        ),
    )

    assert (streamed.status, served.status, asked + also_asked) == ("errored", "errored", [])
    assert "streaming case" in streamed.reason
    assert "only for tests" in served.reason
