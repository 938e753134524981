"""Defines stub rules, which are the answers that a test gives in place of a tool."""

from typing import Self

from pydantic import Field, model_validator

from engine.schema.base import FieldError, Json, JsonObject, Strict, Text


class StubRule(Strict):
    when: JsonObject = {}
    """Matches calls whose arguments hold these values."""
    result: Json = None
    error: Text | None = None
    times: int | None = Field(None, ge=1, le=1_000_000)
    """How often the rule answers before the next one takes over. By default it always does."""

    @model_validator(mode="after")
    def _answers_one_way(self) -> Self:
        if self.result is not None and self.error is not None:
            raise FieldError("error", "Give a result or an error, not both.")
        return self


StubRules = dict[str, list[StubRule]]
