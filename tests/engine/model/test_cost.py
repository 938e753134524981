from decimal import Decimal

import pytest

from tests.support.answers import call_of, play_answers
from tests.support.mock import Chunks, Raw, Say

CHEAP = {"evaluations": [{"type": "cost", "max": 1}]}
CAPPED = {"parameters": {"max_tokens": 100}}


@pytest.fixture
def priced(player):
    """A token in costs 0.001 USD, and a token out 0.002."""
    player.change_provider(prices={"mock": {"input": 1000, "output": 2000}})


def cost(holder):
    return Decimal(holder.get("usage", holder)["cost"])


def test_a_model_with_no_price_has_an_unknown_cost(player):
    run = player.play(**CHEAP)
    assert (run["status"], run["usage"]["cost"]) == ("errored", None)
    assert run["usage"]["input_tokens"] == 10


def test_each_role_is_charged_apart_at_the_providers_own_prices(player, mock, priced):
    mock.answer("Hi", Say('{"reason": "Yes", "score": 1}', usage=(100, 10)))
    usage = player.play(evaluations=[{"type": "judge", "rubric": "Greets."}])["usage"]
    assert {role: spend["cost"] for role, spend in usage["by_role"].items()} == {
        "assistant": "0.02",
        "judge": "0.12",
    }
    assert usage["cost"] == "0.14"


@pytest.mark.parametrize(
    ("model", "given", "cached"),
    [("gpt-4o", 1000, 0), ("gpt-4o", 1000, 800), ("claude-sonnet-4-5", 300_000, 1000)],
)
def test_a_known_model_costs_what_genai_prices_says(player, mock, model, given, cached):
    from genai_prices import Usage, calc_price

    details = {"prompt_tokens_details": {"cached_tokens": cached}}
    mock.answer(Say("Hi", usage={"prompt_tokens": given, "completion_tokens": 50, **details}))
    usage = Usage(input_tokens=given, cache_read_tokens=cached, output_tokens=50)
    assert cost(player.play({"model": model})) == calc_price(usage, model).total_price > 0


def test_usage_that_is_missing_or_absurd_is_unknown(player, mock, priced):
    reports = {"missing": None, "zeros": (0, 0), "negative": (-5, 1), "huge": (10**15, 1)}
    reports |= {"words": ("ten", 1), "half": {"prompt_tokens": 3}}
    hidden = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    answers = {name: Say("Hi", usage=usage) for name, usage in reports.items()}
    runs = play_answers(player, mock, answers | {"reasoning": Say("Hi", usage=hidden)})
    assert runs.pop("reasoning")["usage"]["output_tokens"] == 35
    assert {(r["usage"]["input_tokens"], r["usage"]["cost"]) for r in runs.values()} == {
        (None, None)
    }


def test_a_run_with_max_tokens_stops_before_it_can_overshoot(player, mock, priced):
    def dearest(request):
        size = sum(len(message["content"].encode()) + 8 for message in request.body["messages"])
        return Say("Hi", usage=(size, 100))

    player.run_budget = "2"
    mock.answer(dearest)
    run = player.play(CAPPED, transcript=[{"text": "漢字" * 20}] * 8)
    assert (run["status"], run["ending"]) == ("errored", "budget")
    assert "The budget ran out" in run["reason"]
    assert "Raise run_budget" in run["reason"]
    assert 1 < cost(run) <= 2


def test_judges_share_the_runs_budget(player, mock, priced):
    player.run_budget = "10"
    mock.answer("Hi", Say('{"reason": "Yes", "score": 1}', usage=(10, 3000)))
    judges = [{"type": "judge", "rubric": f"Rule {n}."} for n in range(3)]
    run = player.play({"judge": {"parameters": {"max_tokens": 3000}}}, evaluations=judges)
    assert (run["status"], run["ending"], len(mock.requests)) == ("errored", "budget", 2)


def test_under_a_budget_unknown_usage_is_charged_and_a_refusal_is_free(player, mock, priced):
    player.run_budget = "5"
    answers = {"silent": Say("Hi", usage=None), "broken": Chunks("Hi"), "refuse": Raw(400)}
    runs = play_answers(player, mock, answers, CAPPED)
    assert cost(runs.pop("refuse")) == 0
    for run in runs.values():
        assert (call_of(run)["estimated"], run["usage"]["input_tokens"]) == (True, None)
        assert Decimal("0.22") < cost(run) < Decimal("0.4")


def test_under_a_budget_a_model_needs_a_price_and_may_be_free(player, mock):
    player.run_budget = "1"
    run = player.play()
    assert (run["status"], mock.requests) == ("errored", [])
    assert 'Set one in the prices of the provider "main"' in run["reason"]
    player.change_provider(prices={"mock": {"input": 0, "output": 0}})
    assert player.play(**CHEAP)["status"] == "passed"
