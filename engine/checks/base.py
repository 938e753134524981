"""A check is a name plus arguments."""

from typing import Literal

from engine.schema.base import Label, Strict


class Check(Strict):
    type: str
    name: Label | None = None
    negate: bool = False


class ReplyCheck(Check):
    """A check that reads replies one at a time."""

    applies_to: Literal["any", "last", "every"] = "any"
