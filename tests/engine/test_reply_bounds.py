"""Under a spending limit, a reply without max_tokens is bounded by what the budget covers."""

import asyncio
from decimal import Decimal
from uuid import uuid4

import pytest

from engine.environment import Price
from engine.money import USD, WholeBalance
from engine.play.live import State, take_turn
from engine.schema.spec import Spec
from tests.support.mock import Mock, Raw, Say
from tests.support.run_environment import LocalEnvironment

pytestmark = pytest.mark.standalone


class Provider(Mock):
    """Its prompts are free, and 1 USD buys 10,000 tokens of a reply."""

    def __init__(self):
        super().__init__()
        self.key = uuid4().hex

    def turn(self, budget=USD, model="m", *, stream=False, **parameters):
        spec = {"provider": "main", "model": model, "prompt": "Help.", "parameters": parameters}
        options = {"variables": {}, "real_tools": True, "budget": budget, "stream": stream}

        async def run():
            prices = {model: Price(Decimal(0), Decimal(100))}
            async with LocalEnvironment.at(
                self.url, api_key=self.key, prices=prices, max_retries=0
            ) as w:
                return await take_turn(Spec.parse(spec), State(), "Hi", w, **options)

        return asyncio.run(run())[0]

    @property
    def bounds(self):
        return [{k: v for k, v in r.body.items() if k.startswith("max_")} for r in self.requests]


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


def refusal(message, status=400):
    return Raw(status, {"error": {"message": message}})


def endless(request):
    return Say("On and on", usage=(10, request.body["max_tokens"]), finish_reason="length")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("budget", "cause"), [(USD, "budget_ran_out"), (WholeBalance(USD), "wallet_empty")]
)
def test_a_reply_that_the_budget_cuts_ends_the_run_within_it(provider, budget, cause, stream):
    provider.answer(endless)
    log = provider.turn(budget, stream=stream)
    assert (log.status, log.ending, log.usage.cost) == ("errored", "budget", USD)
    assert log.error_code == cause
    assert next(log.model_calls()).reply == "On and on"


def test_each_call_gets_what_the_earlier_ones_left(provider):
    provider.answer(Say(tool_calls=[("unknown", {})], usage=(10, 4000)), "Done")
    assert provider.turn().ending == "completed"
    assert provider.bounds == [{"max_tokens": 10_000}, {"max_tokens": 6000}]


def test_a_cut_at_the_servers_own_lower_limit_is_not_blamed_on_the_budget(provider):
    provider.answer(Say("On and on", usage=(10, 4096), finish_reason="length"))
    assert provider.turn().ending == "completed"


def test_the_bound_has_the_models_own_name_and_is_sent_only_below_its_limit(provider):
    provider.turn(None)
    provider.turn(max_tokens=50)
    provider.turn(model="o3-mini")
    provider.turn(model="gpt-4o")
    provider.turn(2 * USD, model="gpt-4o")
    new, old = {"max_completion_tokens": 10_000}, {"max_tokens": 10_000}
    assert provider.bounds == [{}, {"max_tokens": 50}, new, old, {}]


def test_a_refused_name_is_changed_and_remembered(provider):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model."
    provider.answer(lambda request: refusal(said) if "max_tokens" in request.body else "Hi")
    assert [provider.turn().ending for _ in range(2)] == ["completed"] * 2
    assert provider.bounds == [{"max_tokens": 10_000}, *[{"max_completion_tokens": 10_000}] * 2]


def test_a_limit_that_a_refusal_states_is_remembered_and_lower_bounds_are_still_sent(provider):
    said = "max_tokens is too large: 10000. This model supports at most 8192 completion tokens."
    provider.answer(lambda r: refusal(said) if r.body.get("max_tokens", 0) > 8192 else "Hi")
    assert {provider.turn(budget).ending for budget in (USD, USD, USD // 2)} == {"completed"}
    assert provider.bounds == [{"max_tokens": 10_000}, {}, {}, {"max_tokens": 5000}]


@pytest.mark.parametrize(
    "refused",
    [
        refusal("Bad request"),
        refusal("Unknown parameters: max_tokens, max_completion_tokens", 422),
        refusal("This request requires more credits, or fewer max_tokens.", 402),
        refusal("Request too large for this model on tokens per minute.", 429),
        refusal("max_tokens is out of range", 200),
    ],
)
def test_a_refused_bound_never_fails_the_turn(provider, refused):
    provider.answer(lambda _: refused if provider.bounds[-1] else "Hi")
    assert provider.turn().output == "Hi"


def test_a_request_that_is_refused_without_the_bound_too_is_an_error_that_costs_nothing(provider):
    provider.answer(refusal("The prompt is malformed"))
    log = provider.turn()
    assert (log.ending, log.usage.cost, len(provider.requests)) == ("error", 0, 2)


def test_unknown_usage_is_charged_by_the_replys_length_and_not_by_its_bound(provider):
    provider.answer(Say("x" * 100, usage=None))
    assert provider.turn().usage.cost == USD // 100
