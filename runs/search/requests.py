"""Defines what a search of runs may ask for."""

from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from engine.logs.run_log import Ending
from engine.schema.base import FieldError, Label
from runs.reading import RunFilter
from runs.search.times import Period, read_period

ANY_EVALUATION = "any"

_Typed = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class RunSearch(RunFilter):
    text: _Typed | None = None
    """A phrase that the user, the assistant or a tool said, in any letter case."""
    tool: Label | None = None
    """The name of a tool that the assistant called or tried to call."""
    ending: Ending | None = None
    failed_evaluation: Label | None = None
    """The name of an evaluation or expectation that failed, or `any`."""
    since: _Typed | None = None
    """Such as `2h`, `yesterday` or `2026-03-01 14:00`. It is UTC unless a zone follows it."""
    until: _Typed | None = None
    """As `since`. The whole of the day, minute or second that it names is included."""

    @model_validator(mode="after")
    def _has_readable_times(self) -> Self:
        since, until = self.period("since"), self.period("until")
        if since and until and since.start >= until.end:
            raise FieldError("until", "Must not be earlier than since.")
        return self

    @property
    def reads_logs(self) -> bool:
        return bool(self.text or self.tool or self.failed_evaluation)

    def period(self, field: str) -> Period | None:
        try:
            return read_period(typed) if (typed := getattr(self, field)) else None
        except ValueError as error:
            raise FieldError(field, str(error)) from None
