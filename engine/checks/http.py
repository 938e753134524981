"""Asks the user's own service to grade the conversation."""

from typing import Literal

from pydantic import Field

from engine.checks.base import Check
from engine.schema.base import HttpUrl
from engine.schema.headers import Headers


class Http(Check):
    type: Literal["http"]
    url: HttpUrl
    headers: Headers = {}
    threshold: float = Field(0.7, ge=0, le=1)
