"""What a model costs: the provider's own table, or else the data bundled with genai-prices."""

import asyncio
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from engine.environment import Endpoint
from engine.model.answer import Tokens
from engine.money import USD

# Some list prices depend on the date or the time of day.
_FRESH_SECONDS = 15 * 60
_NANOS_PER_TOKEN = USD // 1_000_000
# The price data takes long to load. One thread loads it once, however many runs ask at a time.
_finder = ThreadPoolExecutor(max_workers=1, thread_name_prefix="prices")


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens, or a genai-prices tier table where the prompt's length decides."""

    input: Any
    output: Any
    cached: Any = None
    audio: Any = None
    per_thousand_requests: Any = None

    def cost(self, tokens: Tokens) -> int:
        """In nano-dollars, rounded up."""
        size = tokens.input
        usual = _rate(self.input, size)
        total = usual * size + _rate(self.output, size) * tokens.output
        for count, rate in ((tokens.cached, self.cached), (tokens.audio, self.audio)):
            if count and rate is not None:
                total += (_rate(rate, size) - usual) * count
        total += _rate(self.per_thousand_requests, size) * 1000
        return math.ceil(total * _NANOS_PER_TOKEN)

    def output_covered(self, nanos: int, input_tokens: int) -> int | None:
        """The tokens of a reply that this much pays for after the prompt. None if they are free."""
        each = _rate(self.output, input_tokens) * _NANOS_PER_TOKEN
        return math.floor((nanos - self.cost(Tokens(input_tokens, 0))) / each) if each else None


def _rate(rate: Any, input_tokens: int) -> Decimal:
    if rate is None or isinstance(rate, Decimal):
        return rate or Decimal(0)
    reached = [tier.price for tier in rate.tiers if input_tokens > tier.start]
    return Decimal(reached[-1] if reached else rate.base)


async def rates_for(endpoint: Endpoint, model: str) -> Rates | None:
    """None is an unknown price, which is never taken for a free model."""
    if own := endpoint.prices.get(model):
        return Rates(own.input, own.output)
    found = _look_up(endpoint.base_url, model, int(time.time() // _FRESH_SECONDS))
    # The look-up is shared, so a run that is cancelled must not cancel it.
    return found.result() if found.done() else await asyncio.shield(asyncio.wrap_future(found))


@lru_cache(maxsize=2048)
def _look_up(base_url: str, model: str, period: int) -> Future[Rates | None]:
    return _finder.submit(_list_price, base_url, model)


def _list_price(base_url: str, model: str) -> Rates | None:
    from genai_prices.data_snapshot import get_snapshot

    # A gateway's URL says nothing of the price, so the name is tried alone too: as it is, as
    # "vendor/model", and among OpenAI's models, whose embeddings no vendor's pattern claims.
    for vendor, url in ((None, base_url), (None, None), ("litellm", None), ("openai", None)):
        with suppress(LookupError):
            _, listed = get_snapshot().find_provider_model(model, None, vendor, url)
            price = listed.get_prices(datetime.now(UTC))
            # An entry without a price for tokens may be sold by the second, or by subscription.
            if price.input_mtok is None and not listed.id.endswith(":free"):
                return None
            return Rates(
                price.input_mtok,
                price.output_mtok,
                price.cache_read_mtok,
                price.input_audio_mtok,
                price.requests_kcount,
            )
    return None
