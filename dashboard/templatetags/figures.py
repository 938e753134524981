"""Formats numbers and data for people. An unknown value is never shown as 0."""

import json
from decimal import Decimal
from typing import Any

from django import template

from engine.money import USD, to_usd

register = template.Library()


@register.filter
def usd(nanos: int | None) -> str:
    """Show an amount in cents, or a smaller one with two significant digits."""
    if nanos is None:
        return "unknown"
    amount = Decimal(abs(nanos)) / USD
    places = max(2, 1 - amount.adjusted()) if nanos else 2
    return f"{'-' if nanos < 0 else ''}${amount:,.{places}f}"


@register.filter
def exact_usd(nanos: int) -> str:
    """Show every digit of an amount, so that a column of them adds up."""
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
    """Round a share to a percentage, but never up to 100% or down to 0%."""
    rounded = round(share * 100)
    return f"{min(99, max(1, rounded)) if 0 < share < 1 else rounded}%"


@register.filter
def pretty(value: Any) -> str:
    """Show text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def compact(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@register.filter
def entries(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """List a mapping's items. A template's `.items` would find a user's key of that name first."""
    return list(mapping.items())
