"""Plays a suite run for pytest, and turns its results into pytest's."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import pytest

from greenroom.api import Api, assistant_path
from greenroom.errors import GreenroomError
from greenroom.explaining import explain
from greenroom.results import Result, read
from greenroom.text import harmless
from greenroom.waiting import Watch, abandon, start


def begin(api: Api, slug: str, body: dict[str, Any], *, shared_as: str | None = None) -> str:
    """Processes that send the same body under one `shared_as` get the same suite run."""
    key = shared_as and hashlib.sha256(f"{shared_as}{slug}{body!a}".encode()).hexdigest()
    return str(start(api, f"{assistant_path(slug)}/suite-runs", body, key=key)["id"])


def results(api: Api, config: pytest.Config, suite_run: str) -> list[Result]:
    try:
        Watch(api, config.getoption("greenroom_timeout")).until_ended(suite_run)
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
        message = harmless(f"{result.name}: {warning}")
        warnings.warn_explicit(message, UserWarning, filename=result.url, lineno=0)


def fail(message: str) -> NoReturn:
    __tracebackhide__ = True
    raise pytest.fail.Exception(harmless(message), pytrace=False) from None


@contextmanager
def refusals_as_failures() -> Iterator[None]:
    """A traceback would only show the client's own code, and with --showlocals the key."""
    try:
        yield
    except GreenroomError as error:
        fail(str(error))
