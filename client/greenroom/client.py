"""The Python client."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from greenroom import publishing
from greenroom.api import Api, assistant_path
from greenroom.results import ListedRun, Reply, Result, Run, Status, SuiteRun, Version, read
from greenroom.results import Schedule as Schedule
from greenroom.schedules import Schedules
from greenroom.suite import FILE_NAME
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import load_suite, named_suite
from greenroom.suite.sending import contents, send, send_creating
from greenroom.waiting import WaitTimer, start
from greenroom.webhooks import Delivery as Delivery
from greenroom.webhooks import Webhook as Webhook
from greenroom.webhooks import Webhooks

if TYPE_CHECKING:
    from greenroom.local_code import Attachments

File = str | os.PathLike[str]
Time = str | date | timedelta


class Client:
    """A client for one workspace on one server. The defaults are `GREENROOM_API_KEY` and
    `GREENROOM_URL`.

    While the server is away or busy, a call is tried again for `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float | None = None
    ) -> None:
        self._api = Api(url, api_key, patience=patience)
        self._attachments: Attachments | None = None
        self.schedules = Schedules(self._api)
        self.webhooks = Webhooks(self._api)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    @contextmanager
    def attach(
        self,
        assistant: str | None = None,
        *,
        agent: Any = None,
        sandbox: str | type | None = None,
        checks: str | ModuleType | None = None,
        revision: str | None = None,
        concurrency: int = 8,
    ) -> Iterator[None]:
        """Serve tests with code in this process, until the block ends.

        Each part is an object, or its name as the command takes it. Inside the block, `start`,
        `start_file`, `push` and `publish` give the Spec this code's revision. Wait for a suite run
        before you leave the block. With `assistant`, runs that others start are served too.
        """
        from greenroom.local_code import Attachments, LocalCode

        suite = load_suite(Path(FILE_NAME)) if Path(FILE_NAME).is_file() else None
        code = LocalCode(
            agent=agent, sandbox=sandbox, checks=checks, revision=revision, suite=suite
        )
        outer = self._attachments
        with Attachments(self._api, code, concurrency) as self._attachments:
            try:
                if assistant is not None:
                    self._attachments.attach_to(assistant)
                yield
            finally:
                self._attachments = outer

    def start(
        self,
        assistant: str,
        *,
        spec: Mapping[str, Any] | None = None,
        tests: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> SuiteRun:
        """Start a suite run. `options` are the route's other fields, such as `tags`."""
        body = {"spec": spec, "tests": tests, **options}
        if self._attachments:
            body = self._attachments.prepare(assistant, body)
        return read(SuiteRun, start(self._api, f"{assistant_path(assistant)}/suite-runs", body))

    def start_file(self, file: File = FILE_NAME, **options: Any) -> SuiteRun:
        """Start a suite file's cases on its Spec. The stored draft and cases are untouched."""
        suite = named_suite(Path(file))
        if self._attachments and suite.spec is not None:
            self._attachments.code.pin_file(suite)
        body = contents(suite) | BaselineFile.beside(suite).inline() | options
        return send_creating(self._api, suite, lambda: self.start(suite.assistant, **body))

    def wait(
        self,
        suite_run: SuiteRun | str,
        *,
        timeout: float | None = None,
        progress: Callable[[SuiteRun], None] | None = None,
    ) -> SuiteRun:
        """Wait for the suite run to end, and return it.

        After `NoVerdict` it may still be running.
        """
        return WaitTimer(self._api, timeout).until_ended(_id(suite_run), progress)

    def cancel(self, suite_run: SuiteRun | str) -> SuiteRun:
        return read(SuiteRun, self._api.post(f"suite-runs/{_id(suite_run)}/cancel"))

    def results(
        self, suite_run: SuiteRun | str, *, status: Status | None = None
    ) -> Iterator[Result]:
        rows = self._api.each(f"suite-runs/{_id(suite_run)}/results", status=status)
        return (read(Result, row) for row in rows)

    def runs(
        self,
        text: str | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        **filters: Any,
    ) -> Iterator[ListedRun]:
        """Search runs, newest first. `filters` are the route's others, such as `tool`.

        A `timedelta` is that long ago, and a naive `datetime` is local time, as Python takes it.
        """
        query = {"text": text, "since": _time(since), "until": _time(until), "page_size": 100}
        return (read(ListedRun, row) for row in self._api.each("runs", **query | filters))

    def get_run(self, run: str) -> Run:
        return read(Run, self._api.get(f"runs/{run}"))

    def push(self, file: File = FILE_NAME, *, force: bool = False) -> str:
        """Store a suite file's Spec and cases, and return the draft's hash."""
        suite = named_suite(Path(file))
        if self._attachments:
            self._attachments.code.pin_file(suite)
        path, body = f"{assistant_path(suite.assistant)}/push", contents(suite) | {"force": force}
        pushed = send(self._api, suite, lambda: self._api.post(path, body))
        BaselineFile.beside(suite).follow_push(self._api, force=force)
        return str(pushed["hash"])

    def publish(
        self,
        assistant: str,
        *,
        hash: str | None = None,
        note: str = "",
        timeout: float | None = None,
    ) -> Version:
        """Run what has no result yet, and publish the draft if its hash is still `hash`."""
        timer = WaitTimer(self._api, timeout)
        if self._attachments:
            self._attachments.attach_to(assistant)
            hash = hash or self._attachments.code.pin_draft(self._api, assistant)
        return publishing.publish(
            self._api, assistant, draft_hash=hash, note=note, timer=timer, follow=timer.until_ended
        )

    def ask(self, assistant: str, content: str | Sequence[Any], **options: Any) -> Reply:
        """Play one production turn. `options` are the route's other fields, such as `variables`."""
        body = {"content": content, **options}
        return read(Reply, self._api.post(f"{assistant_path(assistant)}/run", body))

    def request(self, method: str, path: str, json: Any = None, **query: Any) -> Any:
        """Call any other JSON route under `/api/v1/`, with the same retries and errors."""
        return self._api.call(method.upper(), path, json=json, query=query)


def _time(given: Time | None) -> str | None:
    if isinstance(given, timedelta):
        given = datetime.now().astimezone() - given
    if isinstance(given, datetime):
        given = given.astimezone()
    return given.isoformat() if isinstance(given, date) else given


def _id(suite_run: SuiteRun | str) -> str:
    return suite_run.id if isinstance(suite_run, SuiteRun) else suite_run
