"""Starts and ends the process that attaches a published version's code."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError
from greenroom.local_code import LocalCode
from greenroom.published.commits import CommitUnavailable, copy_commit, repository_root

# The process may first finish turns of another pull request, for up to a minute.
_EXIT_SECONDS = 70


@contextmanager
def published_code(
    api: Api,
    slug: str,
    against: str,
    code: LocalCode,
    concurrency: int,
    *,
    say: Callable[[str], None],
    warn: Callable[[str], None],
) -> Iterator[None]:
    """Attach the version's agent and sandbox from its commit, for the length of the block.

    If that cannot be done, the suite still runs: a pass needs no comparison, and the server calls
    a failure undecided.
    """
    number, parts, revision = _attached_code(api, slug, against)
    with ExitStack() as stack:
        if number and "agent" in parts and revision and revision != code.revision:
            job = {"slug": slug, "revision": revision, "concurrency": concurrency}
            try:
                if missing := [name for name in parts if name not in code.parts.names]:
                    raise CommitUnavailable(f"It needs --{missing[0]}.")
                stack.enter_context(_process(job, {name: code.labels[name] for name in parts}))
                say(f"Version {number} is played from a copy of {revision}.")
            except CommitUnavailable as error:
                warn(
                    f"Version {number} cannot be played from here. {error} Unless it is attached "
                    "elsewhere, a case that fails is undecided."
                )
        yield


def _attached_code(api: Api, slug: str, against: str) -> tuple[int | None, list[str], str | None]:
    """Return the version's number, and the parts and revision of the code that plays it."""
    try:
        found = api.get(f"{assistant_path(slug)}/attached-code", version=against)
    except ApiError as error:
        if error.status not in (400, 404):
            raise
        # Nothing is published, or `against` is wrong, which starting the suite run reports.
        return None, [], None
    return found["version"], found["serves"], found["revision"]


@contextmanager
def _process(job: dict[str, Any], parts: dict[str, str]) -> Iterator[None]:
    revision = job["revision"]
    if "+" in revision or revision.startswith(("files-", "uncommitted")):
        raise CommitUnavailable(
            f"It was published from uncommitted code ({revision}). Publish from a clean commit."
        )
    root = repository_root()
    with TemporaryDirectory(prefix="greenroom-published-") as temporary:
        copy, here = Path(temporary, root.name).resolve(), Path.cwd().resolve().relative_to(root)
        copy_commit(root, revision, copy)
        if not (copy / here).is_dir():
            raise CommitUnavailable(f"The commit {revision} has no folder {here}.")
        for folder in (here, *here.parents):  # Both sides need the same keys and settings.
            if (root / folder / ".env").is_file() and not os.path.lexists(copy / folder / ".env"):
                (copy / folder / ".env").write_bytes((root / folder / ".env").read_bytes())
        job = job | {"parts": parts, "root": str(root), "copy": str(copy), "folder": str(here)}
        with subprocess.Popen(
            [sys.executable, "-B", "-m", "greenroom.published.serving", json.dumps(job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C must reach only the command, which cancels the run and then ends this process.
            start_new_session=True,
        ) as process:
            assert process.stdin and process.stdout
            try:
                if problem := json.loads(process.stdout.readline() or '"Its process ended."'):
                    raise CommitUnavailable(problem)
                yield
            finally:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_EXIT_SECONDS)
                process.kill()
