"""Places a matrix's variants on a plot of pass rate against cost. Places are in SVG units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dashboard.templatetags.figures import number, usd
from engine.wording import clip
from experiments.kinds.matrix import VariantResult

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 450, 16, 226
_STEPS = 4
_NAME_LENGTH, _LETTER_WIDTH, _LINE_HEIGHT, _GAP = 24, 7, 14, 9


@dataclass(frozen=True)
class Measured:
    """Holds a variant's figures for one run, which compare even if a matrix was cut short."""

    name: str
    rate: float | None
    interval: tuple[float, float] | None
    cost: int | None
    tokens: int | None

    @classmethod
    def of(cls, variant: VariantResult, runs: int) -> Self:
        usage = variant.usage
        tokens = None
        if runs and usage.input_tokens is not None and usage.output_tokens is not None:
            tokens = round((usage.input_tokens + usage.output_tokens) / runs)
        cost = round(usage.cost / runs) if runs and usage.cost is not None else None
        return cls(variant.name, variant.pass_rate, variant.interval, cost, tokens)


@dataclass(frozen=True)
class Point:
    measured: Measured
    x: int
    y: int
    top: int
    bottom: int
    label: str
    label_x: int
    """This is the middle of the label."""
    label_y: int


@dataclass(frozen=True)
class Plot:
    measure: str
    points: list[Point]
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    left_out: list[str]


def plot_of(variants: Sequence[Measured]) -> Plot | None:
    """Plot against cost, or against tokens where fewer variants have a known cost than tokens."""
    rated = [each for each in variants if each.interval]
    costs = [(each, each.cost) for each in rated if each.cost is not None]
    tokens = [(each, each.tokens) for each in rated if each.tokens is not None]
    by_cost = any(cost for _, cost in costs) and len(costs) >= len(tokens)
    amounts = costs if by_cost else tokens
    if not any(amount for _, amount in amounts):
        return None
    step = _round_step(max(amount for _, amount in amounts) / _STEPS)
    points: list[Point] = []
    for each, amount in sorted(amounts, key=lambda pair: -(pair[0].rate or 0)):
        points.append(_point(each, _x(amount / step / _STEPS), points))
    write, plotted = usd if by_cost else number, {point.measured.name for point in points}
    return Plot(
        "Cost" if by_cost else "Tokens",
        points,
        x_ticks=[(_x(at / _STEPS), write(at * step)) for at in range(_STEPS + 1)],
        y_ticks=[(_y(at / _STEPS), f"{at / _STEPS:.0%}") for at in range(_STEPS + 1)],
        left_out=[each.name for each in variants if each.name not in plotted],
    )


def _round_step(least: float) -> int:
    power: int = 10 ** max(0, math.floor(math.log10(least)))
    return next(factor * power for factor in (1, 2, 3, 4, 5, 6, 8, 10) if factor * power >= least)


def _x(share: float) -> int:
    return round(_LEFT + share * (_RIGHT - _LEFT))


def _y(rate: float) -> int:
    return round(_BOTTOM - rate * (_BOTTOM - _TOP))


def _point(measured: Measured, x: int, earlier: Sequence[Point]) -> Point:
    """Put the label on the roomier side of its point, at the nearest height that is free."""
    label, y = clip(measured.name, _NAME_LENGTH), _y(measured.rate or 0)
    reach = _GAP + len(label) * _LETTER_WIDTH // 2
    label_x = x + reach if x + 2 * reach < _RIGHT + 3 * _GAP else x - reach
    taken = [
        other.label_y
        for other in earlier
        if 2 * abs(other.label_x - label_x) < (len(label) + len(other.label)) * _LETTER_WIDTH
    ]
    heights = sorted(range(_TOP, _BOTTOM + 1), key=lambda height: abs(height - y))
    label_y = next((h for h in heights if all(abs(h - t) >= _LINE_HEIGHT for t in taken)), y)
    low, high = measured.interval or (0, 1)
    return Point(measured, x, y, _y(high), _y(low), label, label_x, label_y)
