"""Defines what users send to set up a schedule."""

from typing import Annotated, Any, Self

import orjson
from pydantic import AfterValidator, Field, model_validator

from assistants.versions import VersionChoice
from engine import limits
from engine.schema.base import FieldError, Strict
from runs.suites.selection import SuiteRequest
from schedules.times import checked_cron, checked_zone

Cron = Annotated[str, Field(max_length=200, examples=["0 3 * * *"]), AfterValidator(checked_cron)]
Zone = Annotated[str, Field(max_length=200), AfterValidator(checked_zone)]


class ScheduledSuite(SuiteRequest):
    """Holds a suite run's body, which plays the published version unless it says otherwise."""

    version: VersionChoice = "published"

    @model_validator(mode="before")
    @classmethod
    def _spec_needs_no_version(cls, data: Any) -> Any:
        has_spec = isinstance(data, dict) and data.get("spec") is not None
        return {"version": "draft"} | data if has_spec else data

    @model_validator(mode="after")
    def _can_be_scheduled(self) -> Self:
        if self.regrade:
            message = "A schedule always calls the model, so it cannot grade stored runs again."
            raise FieldError("regrade", message)
        if len(orjson.dumps(self.dump())) > limits.SCHEDULED_BODY_BYTES:
            most = limits.SCHEDULED_BODY_BYTES // limits.MB
            raise ValueError(f"At most {most} MB. Store the cases, and select them by a tag.")
        return self

    @property
    def body(self) -> dict[str, Any]:
        """Return it as stored and shown: without defaults, but for the version."""
        return {"version": self.version} | self.dump()


class CronTiming(Strict):
    cron: Cron
    """Five fields: minute, hour, day of month, month and weekday."""
    timezone: Zone = "UTC"
    """A name from the time zone database, such as `Europe/Berlin`."""


class ScheduleSettings(CronTiming):
    suite_run: ScheduledSuite = Field(default_factory=ScheduledSuite)
    enabled: bool = True
