"""Brings the server's edits into a suite's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, UsageError
from greenroom.suite.files import write_together
from greenroom.suite.loading import Suite, load_suite
from greenroom.suite.merging import Change, merged_files
from greenroom.suite.sending import contents, send


def pull(api: Api, suite: Suite, *, force: bool, dry_run: bool) -> dict[str, Any]:
    """Pull into the suite's files, and return the server's response with the `files`
    that changed.
    """
    path, body = f"{assistant_path(suite.assistant)}/pull", contents(suite) | {"force": force}
    pulled: dict[str, Any] = send(api, suite, lambda: api.post(path, body, dry_run=dry_run))
    changes = [change for change in pulled["changes"] if change["action"] != "kept"]
    texts = merged_files(suite, changes) if changes else {}
    if any(change["action"] == "updated" for change in changes) and (
        wrong := _misread(api, suite, path, texts, changes)
    ):
        texts = merged_files(suite, changes, whole=wrong)
    if not dry_run:
        write_together([(file, texts[file.path]) for file in suite.files if file.path in texts])
    return pulled | {"files": [str(file) for file in texts]}


def _misread(
    api: Api, suite: Suite, path: str, texts: dict[Path, str], changes: Sequence[Change]
) -> set[str | None]:
    """Ask the server which merged parts it would read differently from what was pulled.

    A default that the file spells out may mean something else beside a changed field.
    """
    names = {change["name"] for change in changes}
    try:
        body = contents(load_suite(suite.top.file.path, texts)) | {"force": True}
        return names & {each["name"] for each in api.post(path, body, dry_run=True)["changes"]}
    except UsageError:
        return names
    except ApiError as error:
        if error.status != 400:
            raise
        return names
