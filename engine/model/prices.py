"""Finds a model's price in the provider's own table, or else in the data of genai-prices."""

import asyncio
import math
import re
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from engine.environment import Endpoint
from engine.money import USD
from engine.protocols.reply_buffer import PRICE_CONTEXT, TokenCounts

# Some list prices depend on the date or the time of day.
_FRESH_SECONDS = 15 * 60
# OpenRouter chooses a host by these endings, which leave the model's list price as it is.
_ROUTING_ENDINGS = re.compile(r"(:(nitro|floor|exacto|online))+$")
_NANOS_PER_TOKEN = USD // 1_000_000
# The price data takes long to load. One thread loads it once, however many runs ask at a time.
_finder = ThreadPoolExecutor(max_workers=1, thread_name_prefix="prices")


@dataclass(frozen=True, slots=True)
class Rates:
    """Holds USD per million tokens, or a genai-prices table where the prompt's length decides."""

    input: Any
    output: Any
    cached: Any = None
    audio: Any = None
    per_thousand_requests: Any = None
    cache_written: Any = None
    cache_written_for_an_hour: Any = None
    variants: Mapping[tuple[str, str], "Rates"] = field(default_factory=dict)
    """These replace the usual rates for a field's value, such as `service_tier: priority`."""

    def for_call(self, fields: Mapping[str, Any]) -> "Rates":
        """Return the rates that apply to a call with these parameters, or to such an answer."""
        found = (
            rates for (name, value), rates in self.variants.items() if fields.get(name) == value
        )
        return next(found, self) if fields else self

    def at_most(self, tokens: TokenCounts) -> int:
        """Return the cost if the whole prompt is written to a cache, where that costs more."""
        if self.cache_written is None:
            return self.cost(tokens)
        return max(self.cost(tokens), self.cost(replace(tokens, cache_written=tokens.input)))

    def cost(self, tokens: TokenCounts) -> int:
        """Return the cost in nano-dollars, rounded up."""
        size = tokens.input
        usual = _rate(self.input, size)
        total = usual * size + _rate(self.output, size) * tokens.output
        for_an_hour = tokens.cache_written_for_an_hour
        for count, rate in (
            (tokens.cached, self.cached),
            (tokens.audio, self.audio),
            (tokens.cache_written - for_an_hour, self.cache_written),
            (for_an_hour, self.cache_written_for_an_hour or self.cache_written),
        ):
            if count and rate is not None:
                total += (_rate(rate, size) - usual) * count
        total += _rate(self.per_thousand_requests, size) * 1000
        return math.ceil(total * _NANOS_PER_TOKEN)

    def output_covered(self, nanos: int, input_tokens: int) -> int | None:
        """Return the reply's tokens that this pays for after the prompt, or None if free."""
        each = _rate(self.output, input_tokens) * _NANOS_PER_TOKEN
        return (
            math.floor((nanos - self.at_most(TokenCounts(input_tokens, 0))) / each)
            if each
            else None
        )


def _rate(rate: Any, input_tokens: int) -> Decimal:
    if rate is None or isinstance(rate, Decimal):
        return rate or Decimal(0)
    reached = [tier.price for tier in rate.tiers if input_tokens > tier.start]
    return Decimal(reached[-1] if reached else rate.base)


async def rates_for(endpoint: Endpoint, model: str) -> Rates | None:
    """Return None for an unknown price, which is never taken for a free model."""
    if own := endpoint.prices.get(model):
        return Rates(own.input, own.output)
    found = _look_up(endpoint.base_url, model, int(time.time() // _FRESH_SECONDS))
    # The look-up is shared, so a run that is cancelled must not cancel it.
    return found.result() if found.done() else await asyncio.shield(asyncio.wrap_future(found))


def list_rates(base_url: str, model: str) -> Rates | None:
    """Look a list price up in the caller's own thread, so that no run waits behind it."""
    return _remembered_price(base_url, model, int(time.time() // _FRESH_SECONDS))


@lru_cache(maxsize=2048)
def _remembered_price(base_url: str, model: str, period: int) -> Rates | None:
    return _list_price(base_url, model)


@lru_cache(maxsize=2048)
def _look_up(base_url: str, model: str, period: int) -> Future[Rates | None]:
    return _finder.submit(_list_price, base_url, model)


def _list_price(base_url: str, model: str) -> Rates | None:
    listed = _listed_model(base_url, model)
    if listed is None:
        return None
    now = datetime.now(UTC)
    price = listed.get_prices(now)
    # An entry without a price for tokens may be sold by the second, or by subscription.
    if price.input_mtok is None and not listed.id.endswith(":free"):
        return None
    variants = {
        (name, value): _rates(listed.get_prices(now, {name: value}))
        for variant in listed.price_variants or ()
        for name, value in variant.when.items()
        if name in PRICE_CONTEXT
    }
    return replace(_rates(price), variants=variants)


def _listed_model(base_url: str, model: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    # Google lists its models as `models/NAME`, and Vertex puts a longer path before that.
    bare = _ROUTING_ENDINGS.sub("", model)
    for name in dict.fromkeys((model, bare, f"/{bare}".rpartition("/models/")[2].lstrip("/"))):
        # A gateway's URL says nothing of the price, so the name is tried alone too: as it is, as
        # "vendor/model", and among OpenAI's models, whose embeddings no vendor's pattern claims.
        for vendor, url in ((None, base_url), (None, None), ("litellm", None), ("openai", None)):
            with suppress(LookupError):
                return get_snapshot().find_provider_model(name, None, vendor, url)[1]
    return None


def _rates(price: Any) -> Rates:
    return Rates(
        price.input_mtok,
        price.output_mtok,
        price.cache_read_mtok,
        price.input_audio_mtok,
        price.requests_kcount,
        price.cache_write_mtok,
        price.cache_write_1h_mtok,
    )
