"""Bounds on the length of a reply."""

from typing import Literal

from pydantic import Field

from engine.checks.base import ReplyCheck


class WordCount(ReplyCheck):
    type: Literal["word_count"]
    min: int | None = Field(None, ge=0, le=10**9)
    max: int | None = Field(None, ge=0, le=10**9)
