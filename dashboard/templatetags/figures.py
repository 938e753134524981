"""Numbers and data as people read them. What is unknown never reads as 0."""

import json
from decimal import Decimal
from typing import Any

from django import template

from engine.money import USD, to_usd

register = template.Library()


@register.filter
def usd(nanos: int | None) -> str:
    """Cents, or two significant digits of a smaller sum."""
    if nanos is None:
        return "unknown"
    amount = Decimal(abs(nanos)) / USD
    places = max(2, 1 - amount.adjusted()) if nanos else 2
    return f"{'-' if nanos < 0 else ''}${amount:,.{places}f}"


@register.filter
def exact_usd(nanos: int) -> str:
    """Every digit, for amounts that must add up."""
    whole, _, fraction = to_usd(abs(nanos)).partition(".")
    return f"{'-' if nanos < 0 else ''}${int(whole):,}.{fraction}"


@register.filter
def duration(ms: int | None) -> str:
    if ms is None:
        return "unknown"
    if ms < 1000:
        return f"{ms} ms"
    return f"{ms / 1000:.1f} s" if ms < 60_000 else f"{ms // 60_000} min {ms // 1000 % 60} s"


@register.filter
def number(value: int | None) -> str:
    return "unknown" if value is None else f"{value:,}"


@register.filter
def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    rounded = round(share * 100)
    return f"{min(99, max(1, rounded)) if 0 < share < 1 else rounded}%"


@register.filter
def pretty(value: Any) -> str:
    """Text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def compact(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@register.filter
def entries(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """A template's `.items` would find a user's key of that name first."""
    return list(mapping.items())
