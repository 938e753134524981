"""Money is whole nano-dollars in code and tables, and a decimal string of USD in JSON."""

from decimal import ROUND_CEILING, Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

USD = 10**9


class WholeBalance(int):
    """Marks a run's budget as the wallet's whole balance, which only more credit can raise."""


def to_nanos(usd: Decimal | str) -> int:
    return int((Decimal(usd) * USD).to_integral_value(ROUND_CEILING))


def to_usd(nanos: int) -> str:
    """Write nano-dollars as USD: `1500000000` is `"1.50"`, and `120` is `"0.00000012"`."""
    whole, fraction = divmod(abs(nanos), USD)
    digits = f"{fraction:09d}".rstrip("0").ljust(2, "0")
    return f"{'-' if nanos < 0 else ''}{whole}.{digits}"


Money = Annotated[
    int,
    BeforeValidator(lambda value: to_nanos(value) if isinstance(value, str) else value),
    PlainSerializer(to_usd, return_type=str, when_used="json"),
]
