"""Checks that a reply is JSON, and what it holds."""

from typing import Literal

from pydantic import Field

from engine.checks.base import ReplyCheck
from engine.schema.base import Json, JsonObject


class IsJson(ReplyCheck):
    type: Literal["json"]
    json_schema: JsonObject | None = Field(None, alias="schema")
    value: Json = None
