"""Asks a model to grade the whole conversation."""

from typing import Literal

from pydantic import Field

from engine.checks.base import Check
from engine.schema.base import Text


class Judge(Check):
    type: Literal["judge"]
    rubric: Text | None = None
    reference: Text | None = None
    """A right answer."""
    threshold: float = Field(0.7, ge=0, le=1)
