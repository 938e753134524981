"""Starts a suite run or an experiment and waits for its end, within a time limit."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from greenroom.api import Api
from greenroom.errors import GreenroomError, NoVerdict
from greenroom.results import Experiment, SuiteRun, read

W = TypeVar("W", SuiteRun, Experiment)

_POLL_SECONDS = 1.0
_NO_WORKER = "No worker"
_PARTING_SECONDS = 5


class WaitTimer:
    """Tracks the deadline of a wait and the pauses between polls.

    `timeout` is in seconds from now.
    """

    def __init__(self, api: Api, timeout: float | None = None) -> None:
        self._api, self._timeout = api, timeout
        self._began = time.monotonic()
        self._unattended_since: float | None = None
        self._said: set[str] = set()

    @property
    def left(self) -> float:
        if self._timeout is None:
            return float("inf")
        return max(0, self._began + self._timeout - time.monotonic())

    def get(self, path: str, **query: Any) -> Any:
        patience = min(self._api.patience, self.left)
        timeout = min(60, self.left + _PARTING_SECONDS)
        return self._api.call("GET", path, query=query, timeout=timeout, patience=patience)

    def check(self, warnings: list[str]) -> None:
        """Pass the server's warnings on, and raise `NoVerdict` if it is time to give up."""
        for warning in warnings:
            if warning not in self._said:
                self._said.add(warning)
                self._api.notify(warning)
        now = time.monotonic()
        if not any(_NO_WORKER in warning for warning in warnings):
            self._unattended_since = None
        elif self._unattended_since is None:
            self._unattended_since = now
        elif now - self._unattended_since > self._api.patience:
            raise NoVerdict("Gave up, because no worker is running.")
        if not self.left:
            raise NoVerdict(f"There was no verdict within {self._timeout:g} s.")

    def pause(self, gate: dict[str, Any]) -> None:
        """Sleep between two polls of a gate whose cases are running."""
        # The reason's first sentence counts the cases, and any other says what delays them.
        delay = gate["reason"].partition(". ")[2]
        self.check([delay] if delay else [])
        time.sleep(min(_POLL_SECONDS, self.left))

    def until_ended(
        self, suite_run: str, progress: Callable[[SuiteRun], None] | None = None
    ) -> SuiteRun:
        return self._until_ended(SuiteRun, f"suite-runs/{suite_run}", progress)

    def until_experiment_ended(
        self, experiment: str, progress: Callable[[Experiment], None]
    ) -> Experiment:
        return self._until_ended(Experiment, f"experiments/{experiment}", progress)

    def _until_ended(self, kind: type[W], path: str, progress: Callable[[W], None] | None) -> W:
        while True:
            wait = round(min(_POLL_SECONDS, self.left), 3)
            found = read(kind, self.get(path, wait=wait))
            if found.status != "running":
                return found
            if progress:
                progress(found)
            self.check(found.warnings)


def abandon(api: Api, suite_run: str) -> SuiteRun | None:
    return _abandon(api, SuiteRun, f"suite-runs/{suite_run}", f"Suite run {suite_run}")


def abandon_experiment(api: Api, experiment: str) -> Experiment | None:
    return _abandon(api, Experiment, f"experiments/{experiment}", f"Experiment {experiment}")


def _abandon(api: Api, kind: type[W], path: str, name: str) -> W | None:
    """Cancel what nobody will wait for any more, if the server can be reached."""
    try:
        answer = api.call("POST", f"{path}/cancel", timeout=6 * _PARTING_SECONDS, patience=0)
        return read(kind, answer)
    except GreenroomError as error:
        api.notify(f"{name} was not cancelled, and may go on. {error}")
        return None


def start(
    api: Api,
    path: str,
    body: Any = None,
    *,
    key: str | None = None,
    cancel: Callable[[Api, str], object] = abandon,
) -> Any:
    """POST to a route that starts runs. Ctrl-C cancels what the server goes on to start."""
    options = {"json": body, "headers": {"Idempotency-Key": key or str(uuid.uuid4())}}
    try:
        return api.call("POST", path, **options)
    except KeyboardInterrupt:
        with suppress(GreenroomError):
            answer = api.call("POST", path, **options, timeout=60, patience=0)
            if started := answer.get("suite_run", answer.get("id")):
                cancel(api, started)
        raise
