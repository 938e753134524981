"""A call is priced by what the provider says it did. Rates here are USD per million tokens."""

import asyncio
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from engine.environment import Endpoint
from engine.model.prices import rates_for
from tests.support.mock import Raw, Say
from tests.support.vendors import Answer, stream_of, written


def listed(model, tier=None, **usage):
    """Work the price out with the library's own arithmetic."""
    context, now = tier and {"service_tier": tier}, datetime.now(UTC)
    found = calc_price(Usage(**usage), model, price_context=context, genai_request_timestamp=now)
    return pytest.approx(float(found.total_price))


def cost(run):
    return float(run["usage"]["cost"])


@pytest.mark.parametrize("protocol", ["chat", "responses"])
@pytest.mark.parametrize("test_type", ["runner", "streaming"])
def test_the_tier_that_served_a_call_sets_its_price(player, mock, protocol, test_type):
    player.change_provider(protocol=protocol)
    reply, events = written(protocol, Answer("Hi", input_tokens=100_000, output_tokens=10_000))
    costs = []
    for asked, served in (("auto", "priority"), ("priority", "default"), ("flex", None)):
        tier = {"service_tier": served}
        last = events[-1] | ({"response": reply | tier} if protocol == "responses" else tier)
        streamed = stream_of(protocol, [*events[:-1], last])
        mock.answer(streamed if test_type == "streaming" else Raw(200, reply | tier))
        spec = {"model": "gpt-5.5", "parameters": {"service_tier": asked}}
        costs.append(cost(player.play(spec, test_type=test_type)))
        assert costs[-1] == listed(
            "gpt-5.5", served or asked, input_tokens=100_000, output_tokens=10_000
        )
    assert costs[0] > costs[1] > costs[2]


def test_a_spending_limit_counts_on_the_tier_that_is_asked_for(player, mock):
    player.run_budget = "0.1"
    for tier in ("default", "priority"):
        player.play({"model": "gpt-5.5", "parameters": {"service_tier": tier}})
    usual, dearer = (request.body["max_completion_tokens"] for request in mock.requests)
    assert dearer < usual * 0.6


@pytest.mark.parametrize("name", ["prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"])
def test_cache_hits_are_priced_as_cached_under_any_name(player, mock, name):
    mock.answer(Say("Hi", usage={"prompt_tokens": 10_000, "completion_tokens": 10, name: 9000}))
    expected = listed("gpt-4.1", input_tokens=10_000, cache_read_tokens=9000, output_tokens=10)
    assert cost(player.play({"model": "gpt-4.1"})) == expected


def test_writing_to_anthropics_cache_has_its_own_price(player, mock):
    player.change_provider(protocol="messages")
    reply = written("messages", Answer("Hi", input_tokens=100, output_tokens=10))[0]
    reply["usage"] |= {"cache_creation_input_tokens": 3000}
    reply["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 1000}
    mock.answer(Raw(200, reply))
    run = player.play({"model": "claude-sonnet-4-5"})
    assert run["usage"]["input_tokens"] == 3100
    assert cost(run) == pytest.approx((100 * 3 + 2000 * 3.75 + 1000 * 6 + 10 * 15) / 1e6)


@pytest.mark.parametrize(
    ("base_url", "name", "bare"),
    [
        ("https://generativelanguage.googleapis.com/v1beta", "models/{}", "gemini-2.5-flash"),
        ("https://gateway.example/v1", "publishers/google/models/{}", "gemini-2.5-flash"),
        ("https://openrouter.ai/api/v1", "{}:nitro", "openai/gpt-5.5"),
        ("https://gateway.example/v1", "{}:floor", "openai/gpt-5.5"),
    ],
)
def test_a_prefix_or_a_routing_suffix_leaves_a_models_price(base_url, name, bare):
    def rates(model):
        return asyncio.run(rates_for(Endpoint("main", base_url), model))

    assert rates(name.format(bare)) == rates(bare) is not None
    assert rates(name.format("nobodys-model")) is None
