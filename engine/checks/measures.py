"""Ceilings on the assistant's own time, tokens and cost."""

from typing import Literal

from pydantic import Field

from engine.checks.base import Check


class AtMost(Check):
    type: Literal["latency_ms", "first_token_ms", "tokens", "cost"]
    max: float = Field(ge=0)
