"""Compares a reply's meaning with a right answer, by embeddings."""

from typing import Literal

from pydantic import Field

from engine.checks.base import ReplyCheck
from engine.schema.base import Text


class Similar(ReplyCheck):
    type: Literal["similar"]
    value: Text
    threshold: float = Field(0.8, ge=0, le=1)
