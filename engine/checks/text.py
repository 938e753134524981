"""Checks on the wording of a reply."""

from typing import Literal

from pydantic import Field

from engine.checks.base import ReplyCheck
from engine.schema.base import Text


class TextCheck(ReplyCheck):
    ignore_case: bool = False
    path: str | None = None
    """Reads this field of a JSON reply, such as `order.items.0.name`."""


class Matches(TextCheck):
    type: Literal["equals", "contains", "starts_with", "regex"]
    value: Text


class ContainsSeveral(TextCheck):
    type: Literal["contains_any", "contains_all"]
    value: list[Text] = Field(min_length=1)
