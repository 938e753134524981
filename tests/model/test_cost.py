from decimal import Decimal

import pytest

from tests.support.answers import call_of, calls_of, play_answers
from tests.support.mock import Chunks, Raw, Say
from tests.support.processes import eventually

CHEAP = {"evaluations": [{"type": "cost", "max": 1}]}
CAPPED = {"parameters": {"max_tokens": 100}}


@pytest.fixture
def priced(team):
    """A token in costs 0.001 USD, and a token out 0.002."""
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1000, "output": 2000}}})


def limit(team, budget):
    team.assistant()
    team.ok("PATCH", "assistants/bot", {"run_budget": budget})


def cost(holder):
    return Decimal(holder.get("usage", holder)["cost"])


def test_a_model_with_no_price_has_an_unknown_cost(team):
    run = team.play(**CHEAP)
    assert (run["status"], run["usage"]["cost"]) == ("errored", None)
    assert run["usage"]["input_tokens"] == 10


def test_each_role_is_charged_apart_at_the_providers_own_prices(team, mock, priced):
    mock.answer("Hi", Say('{"reason": "Yes", "score": 1}', usage=(100, 10)))
    usage = team.play(evaluations=[{"type": "judge", "rubric": "Greets."}])["usage"]
    assert {role: spend["cost"] for role, spend in usage["by_role"].items()} == {
        "assistant": "0.02",
        "judge": "0.12",
    }
    assert usage["cost"] == "0.14"


@pytest.mark.parametrize(
    ("model", "given", "cached"),
    [("gpt-4o", 1000, 0), ("gpt-4o", 1000, 800), ("claude-sonnet-4-5", 300_000, 1000)],
)
def test_a_known_model_costs_what_genai_prices_says(team, mock, model, given, cached):
    from genai_prices import Usage, calc_price

    details = {"prompt_tokens_details": {"cached_tokens": cached}}
    mock.answer(Say("Hi", usage={"prompt_tokens": given, "completion_tokens": 50, **details}))
    usage = Usage(input_tokens=given, cache_read_tokens=cached, output_tokens=50)
    assert cost(team.play({"model": model})) == calc_price(usage, model).total_price > 0


def test_usage_that_is_missing_or_absurd_is_unknown(team, mock, priced):
    reports = {"missing": None, "zeros": (0, 0), "negative": (-5, 1), "huge": (10**15, 1)}
    reports |= {"words": ("ten", 1), "half": {"prompt_tokens": 3}}
    hidden = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    answers = {name: Say("Hi", usage=usage) for name, usage in reports.items()}
    runs = play_answers(team, mock, answers | {"reasoning": Say("Hi", usage=hidden)})
    assert runs.pop("reasoning")["usage"]["output_tokens"] == 35
    assert {(r["usage"]["input_tokens"], r["usage"]["cost"]) for r in runs.values()} == {
        (None, None)
    }


def test_a_budget_below_one_step_makes_no_call(team, mock, priced):
    limit(team, "0.25")
    run = team.play(CAPPED)
    assert (run["status"], run["ending"], cost(run), mock.requests) == ("errored", "budget", 0, [])
    assert "below one step's cost" in run["reason"]
    assert "run_budget is 0.25 USD" in run["reason"]


def test_a_run_with_max_tokens_stops_before_it_can_overshoot(team, mock, priced):
    def dearest(request):
        size = sum(len(message["content"].encode()) + 8 for message in request.body["messages"])
        return Say("Hi", usage=(size, 100))

    limit(team, "2")
    mock.answer(dearest)
    run = team.play(CAPPED, transcript=[{"text": "漢字" * 20}] * 8)
    assert (run["status"], run["ending"]) == ("errored", "budget")
    assert "The budget ran out" in run["reason"]
    assert "Raise run_budget" in run["reason"]
    assert 1 < cost(run) <= 2


def test_judges_share_the_runs_budget(team, mock, priced):
    limit(team, "10")
    mock.answer("Hi", Say('{"reason": "Yes", "score": 1}', usage=(10, 3000)))
    judges = [{"type": "judge", "rubric": f"Rule {n}."} for n in range(3)]
    run = team.play({"judge": {"parameters": {"max_tokens": 3000}}}, evaluations=judges)
    assert (run["status"], run["ending"], len(mock.requests)) == ("errored", "budget", 2)


def test_under_a_budget_unknown_usage_is_charged_and_a_refusal_is_free(team, mock, priced):
    limit(team, "5")
    answers = {"silent": Say("Hi", usage=None), "broken": Chunks("Hi"), "refuse": Raw(400)}
    runs = play_answers(team, mock, answers, CAPPED)
    assert cost(runs.pop("refuse")) == 0
    for run in runs.values():
        assert (call_of(run)["estimated"], run["usage"]["input_tokens"]) == (True, None)
        assert Decimal("0.22") < cost(run) < Decimal("0.4")


def test_a_call_that_is_cancelled_in_flight_is_logged_and_charged(team, mock, priced):
    limit(team, "5")
    mock.answer(Say("Late", delay=600))
    started = team.ok("POST", f"test-cases/{team.case()['id']}/run")
    eventually(lambda: mock.requests)
    team.ok("POST", f"runs/{started['id']}/cancel")
    [call] = eventually(lambda: calls_of(team.read(f"runs/{started['id']}")))
    assert "stopped" in call["error"]
    assert cost(call) > 0


def test_under_a_budget_a_model_needs_a_price_and_may_be_free(team, mock):
    limit(team, "1")
    run = team.play()
    assert (run["status"], mock.requests) == ("errored", [])
    assert 'Set one in the prices of the provider "main"' in run["reason"]
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 0, "output": 0}}})
    assert team.play(**CHEAP)["status"] == "passed"
