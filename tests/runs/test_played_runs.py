"""What the server adds to playing: stored budgets and secrets, cancelling, and whole suites."""

import json
from decimal import Decimal

import pytest

from tests.support.answers import assert_errored, calls_of
from tests.support.logs import tool_calls
from tests.support.mock import Mock, Raw, Say
from tests.support.processes import eventually

CAPPED = {"parameters": {"max_tokens": 100}}

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
LOOKUP = {"id": "lookup", "parameters": ORDER, "effects": "read"}
REFUND = {"id": "refund", "parameters": AMOUNT}


@pytest.fixture
def priced(team):
    """A token in costs 0.001 USD, and a token out 0.002."""
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1000, "output": 2000}}})


def limit(team, budget):
    team.assistant()
    team.ok("PATCH", "assistants/bot", {"run_budget": budget})


def cost(holder):
    return Decimal(holder.get("usage", holder)["cost"])


def test_a_budget_below_one_step_makes_no_call(team, mock, priced):
    limit(team, "0.25")
    run = team.play(CAPPED)
    assert (run["status"], run["ending"], cost(run), mock.requests) == ("errored", "budget", 0, [])
    assert "below one step's cost" in run["reason"]
    assert "run_budget is 0.25 USD" in run["reason"]


def test_a_call_that_is_cancelled_in_flight_is_logged_and_charged(team, mock, priced):
    limit(team, "5")
    mock.answer(Say("Late", delay=600))
    started = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually(lambda: mock.requests)
    team.ok("POST", f"runs/{started['id']}/cancel")
    [call] = eventually(lambda: calls_of(team.read(f"runs/{started['id']}")))
    assert "stopped" in call["error"]
    assert cost(call) > 0


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Raw(401, {"error": "Wrong key"}), "Check its API key"),
        (Raw(402, {"error": "Pay up"}), "no credit"),
        (Raw(429, {"error": {"message": "Quota", "code": "insufficient_quota"}}), "no credit"),
    ],
)
def test_a_refusal_that_will_not_heal_stops_the_suites_other_runs(team, mock, answer, advice):
    team.ok("PATCH", "providers/main", {"max_retries": 3, "max_concurrency": 1})
    mock.answer(answer)
    runs = team.play_all({f"case {n}": {"content": str(n)} for n in range(6)})
    assert_errored(runs, dict.fromkeys(runs, advice))
    assert len(mock.requests) == 1


@pytest.fixture
def shop():
    with Mock() as running:
        yield running


def live(shop, **fields):
    return LOOKUP | {"url": f"{shop.origin}/orders", "case_runs": "live"} | fields


def calls_then_done(*calls):
    """A model that makes these calls after each user's message, and then replies."""
    return lambda request: (
        "Done." if request.body["messages"][-1]["role"] == "tool" else Say(tool_calls=calls)
    )


def lookups(*orders):
    return calls_then_done(*(("lookup", {"order": order}) for order in orders))


def results_sent(mock):
    return [m["content"] for m in mock.requests[-1].body["messages"] if m["role"] == "tool"]


def test_three_suite_runs_reach_the_live_lookup_and_never_the_external_tool(team, mock, shop):
    team.ok("POST", "secrets", {"name": "TOKEN", "origin": shop.origin, "value": "marker-secret"})
    shop.answer(lambda request: {"echo": request.headers["Authorization"]})
    mock.answer(calls_then_done(("lookup", {"order": "1 & 2"}), ("refund", {"amount": 5})))
    lookup = live(shop, method="get", headers={"Authorization": {"secret": "TOKEN"}})
    team.assistant(tools=[lookup, REFUND | {"url": f"{shop.origin}/refunds"}])
    team.cases(*({"test_type": kind} for kind in ("runner", "streaming", "conversation")))

    assert [team.suite()["status"] for _ in range(3)] == ["passed"] * 3

    reached = [(r.method, r.path, r.query, r.headers["Authorization"]) for r in shop.requests]
    assert reached == [("GET", "/orders", {"order": "1 & 2"}, "marker-secret")] * 9
    run = team.read(f"runs/{team.all('runs')[0]['id']}")
    assert tool_calls(run, "mode") == ["live", "stubbed"]
    assert tool_calls(run, "result")[1] == {"ok": True, "simulated": True}
    assert "marker-secret" not in json.dumps([run, results_sent(mock)])


def test_a_run_that_is_cancelled_during_a_call_keeps_its_log(team, mock, shop):
    mock.answer(lookups("1"))
    shop.answer(Raw(delay=60))
    team.assistant(tools=[live(shop)])
    started = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually(lambda: shop.requests)

    team.ok("POST", f"runs/{started['id']}/cancel")

    run = eventually(lambda: (found := team.read(f"runs/{started['id']}"))["turns"] and found)
    assert (run["status"], run["usage"]["input_tokens"]) == ("cancelled", 10)
    assert "may have taken effect" in tool_calls(run, "error")[0]
