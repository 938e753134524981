"""A sandbox is the user's own fake back end, which answers a test's tool calls and keeps state."""

from typing import Self

from pydantic import Field, model_validator

from engine.schema.base import FieldError, HttpUrl, Json, Label, Strict
from engine.schema.headers import Headers


class Sandbox(Strict):
    url: HttpUrl | None = None
    """The sandbox gets POSTs at `/start`, `/call` and `/end` below this URL."""
    headers: Headers = {}
    timeout_seconds: float = Field(30, gt=0, le=300)
    """A sandbox at a URL has this long for each request."""
    attached: bool = False
    """The sandbox is a Python class in the user's own process, which the client attaches."""
    revision: Label | None = None
    """This names the sandbox's code, so that results count for that code and no other."""
    setup: Json = None
    """The sandbox starts from this on the bench, and in cases that have no `setup`."""

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if self.attached == (self.url is not None):
            raise FieldError("url", "Give either a url or attached: true.")
        if self.attached and self.headers:
            raise FieldError("headers", "Only a sandbox at a url takes headers.")
        return self
