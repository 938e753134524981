"""Manages schedules, as `Client.schedules`."""

import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from greenroom.api import Api, assistant_path
from greenroom.results import Firing, Schedule, SuiteRun, read
from greenroom.waiting import start


class Schedules:
    """A method that takes a schedule also takes its id."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def add(self, assistant: str, cron: str, **settings: Any) -> Schedule:
        """Add a schedule. `settings` are `timezone`, `suite_run` and `enabled`."""
        path, once = f"{assistant_path(assistant)}/schedules", str(uuid.uuid4())
        body = {"cron": cron, **settings}
        made = self._api.call("POST", path, json=body, headers={"Idempotency-Key": once})
        return read(Schedule, made)

    def list(self, assistant: str) -> Iterator[Schedule]:
        rows = self._api.each(f"{assistant_path(assistant)}/schedules")
        return (read(Schedule, row) for row in rows)

    def get(self, schedule: Schedule | str) -> Schedule:
        return read(Schedule, self._api.get(_path(schedule)))

    def change(self, schedule: Schedule | str, **settings: Any) -> Schedule:
        """Change the settings that are given. `suite_run` is replaced as a whole."""
        return read(Schedule, self._api.call("PATCH", _path(schedule), json=settings))

    def remove(self, schedule: Schedule | str) -> None:
        self._api.call("DELETE", _path(schedule))

    def run(self, schedule: Schedule | str) -> SuiteRun:
        """Fire it now. `Client.wait` waits for the suite run."""
        return read(SuiteRun, start(self._api, f"{_path(schedule)}/run"))

    def firings(self, schedule: Schedule | str) -> Iterator[Firing]:
        """Yield its firings, newest first."""
        return (read(Firing, row) for row in self._api.each(f"{_path(schedule)}/firings"))


def _path(schedule: Schedule | str) -> str:
    return f"schedules/{quote(schedule if isinstance(schedule, str) else schedule.id, safe='')}"
