"""Sends a suite to the server, with its uploads, and turns refusals into lines of its files."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, UsageError, listed
from greenroom.suite.files import read_bytes
from greenroom.suite.loading import Suite

T = TypeVar("T")


def contents(suite: Suite) -> dict[str, Any]:
    both = {"spec": suite.spec, "tests": suite.tests}
    return {name: value for name, value in both.items() if value is not None}


def send(api: Api, suite: Suite, request: Callable[[], T]) -> T:
    """Make a request that holds the suite's contents.

    Its files are uploaded only if the server refuses it.
    """
    try:
        try:
            return request()
        except ApiError as error:
            if error.status != 400 or not suite.uploads:
                raise
        _upload(api, suite)
        return request()
    except ApiError as error:
        if error.status != 400 or error.code == "nothing_selected":
            raise
        raise UsageError(listed([suite.locate(problem) for problem in error.problems])) from None


def send_creating(api: Api, suite: Suite, request: Callable[[], T]) -> T:
    """Do as `send` does, but first create a missing assistant from the suite's Spec."""
    try:
        return send(api, suite, request)
    except ApiError as error:
        if error.status != 404 or suite.spec is None:
            raise
    send(api, suite, lambda: _create(api, suite))
    return send(api, suite, request)


def _upload(api: Api, suite: Suite) -> None:
    for path in suite.uploads.values():
        try:
            api.call("POST", "uploads", file=("file", read_bytes(path)))
        except ApiError as error:
            if error.status >= 500:
                raise
            raise UsageError(f"{path} cannot be uploaded: {error.problems[0].detail}") from None


def _create(api: Api, suite: Suite) -> None:
    try:
        api.post("assistants", {"slug": suite.assistant, "draft": suite.spec})
    except ApiError as error:
        if error.code == "unique":  # Another job created the assistant first.
            return
        if error.status != 403:
            raise
        raise UsageError(
            f'There is no assistant "{suite.assistant}", and this key may not create one. '
            'Run `greenroom push` once with a key that has the scope "write".'
        ) from None
    if api.is_private:
        return
    api.notify(f'There was no assistant "{suite.assistant}". It now has this Spec as its draft.')
    # This tells the server that the draft came from a file, so a later push may replace it.
    with suppress(ApiError):
        api.post(f"{assistant_path(suite.assistant)}/pull", {"spec": suite.spec})
