"""Finds a number in a reply, however it is written."""

from typing import Literal

from pydantic import Field

from engine.checks.base import ReplyCheck


class Number(ReplyCheck):
    type: Literal["number"]
    value: float
    tolerance: float = Field(0, ge=0)
