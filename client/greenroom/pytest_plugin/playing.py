"""Plays a suite run for pytest, and turns its results into pytest's."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from greenroom.api import Api, assistant_path
from greenroom.errors import GreenroomError
from greenroom.explaining import explain
from greenroom.results import Result, read
from greenroom.suite.loading import Suite
from greenroom.text import escape_controls
from greenroom.waiting import WaitTimer, abandon, start

if TYPE_CHECKING:
    from greenroom.local_code import Attachments

_ATTACHMENTS = pytest.StashKey["Attachments"]()
_CONCURRENCY = 8


def attachments(config: pytest.Config, suite: Suite | None) -> "Attachments | None":
    """Load the code that the options name, once. It stays attached until the session ends."""
    given: dict[str, Any] = {
        name: config.getoption(f"greenroom_{name}") or config.getini(f"greenroom_{name}") or None
        for name in ("agent", "sandbox", "checks", "revision")
    }
    if not (given["agent"] or given["sandbox"] or given["checks"]):
        return None
    if _ATTACHMENTS not in config.stash:
        from greenroom.local_code import Attachments, LocalCode

        code, api = LocalCode(**given, suite=suite), Api()
        config.stash[_ATTACHMENTS] = opened = Attachments(api, code, _CONCURRENCY)
        opened.callback(api.close)
        config.add_cleanup(opened.close)
    return config.stash[_ATTACHMENTS]


def begin(
    api: Api,
    slug: str,
    body: dict[str, Any],
    attached: "Attachments | None",
    *,
    shared_as: str | None = None,
) -> str:
    """Start a suite run. Processes that send the same body with the same `shared_as` share one."""
    body = attached.prepare(slug, body) if attached else body
    key = shared_as and hashlib.sha256(f"{shared_as}{slug}{body!a}".encode()).hexdigest()
    return str(start(api, f"{assistant_path(slug)}/suite-runs", body, key=key)["id"])


def results(api: Api, config: pytest.Config, suite_run: str) -> list[Result]:
    try:
        WaitTimer(api, config.getoption("greenroom_timeout")).until_ended(suite_run)
    except BaseException:
        abandon(api, suite_run)
        raise
    return [read(Result, row) for row in api.each(f"suite-runs/{suite_run}/results")]


def require_pass(result: Result, *remarks: str) -> None:
    __tracebackhide__ = True
    if result.status != "passed":
        lines = [*explain(result), *remarks]
        if result.status != "failed":
            lines[0] = f"No verdict ({result.status}). {lines[0]}"
        fail("\n".join(lines))
    # pytest lists these under the test, counts them, and fails on them with `-W error`.
    for warning in result.warnings:
        message = escape_controls(f"{result.name}: {warning}")
        warnings.warn_explicit(message, UserWarning, filename=result.url, lineno=0)


def fail(message: str) -> NoReturn:
    __tracebackhide__ = True
    raise pytest.fail.Exception(escape_controls(message), pytrace=False) from None


@contextmanager
def refusals_as_failures() -> Iterator[None]:
    """Turn the client's errors into test failures.

    A traceback would show only the client's code and, with --showlocals, the API key.
    """
    try:
        yield
    except GreenroomError as error:
        fail(str(error))
