"""Names the code that an agent runs, so that results count for that code and no other."""

import hashlib
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from greenroom.errors import UsageError

_MOST_FILES = 20_000
_CACHES = {
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox",
    "node_modules", ".DS_Store", ".coverage", ".git",
}  # fmt: skip
# The JUnit and Markdown reports begin like this. One from an earlier command is not code either.
_REPORT = re.compile(
    rb'<\?xml [^>]*>\s*<testsuites [^>]*>\s*<testsuite [^>]* url="[^"]*/suite-runs/'
    rb"|## .*\n\n(.*\n\n)?.*\[Open the suite run\]"
)


@dataclass(frozen=True)
class Revision:
    name: str
    note: str = ""


def revision_here(*, ignored: Collection[Path] = ()) -> Revision:
    """Name the git commit, with a digest of what differs from it apart from `ignored` files."""
    skipped = {path.resolve() for path in ignored}
    top = _git(Path(), "rev-parse", "--show-toplevel")
    if top is not None:
        return Revision(_of_repository(Path(top.removesuffix("\n")), skipped))
    files = list(islice(_files_under(Path.cwd()), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        raise UsageError(
            "This folder is not in a git repository that git can read, and has too many files to "
            "take a digest of. Name the agent's revision with --revision."
        )
    return Revision(
        f"files-{_digest(Path.cwd(), files, skipped) or 'none'}",
        "This folder is not in a git repository that git can read, so the revision is a digest of "
        "the files in it. If the agent's code is elsewhere, name a revision with --revision.",
    )


def _of_repository(top: Path, skipped: set[Path]) -> str:
    commit = (_git(top, "rev-parse", "--verify", "--quiet", "HEAD") or "uncommitted")[:12].strip()
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    status = _git(top, "status", *options, "--ignore-submodules=none")
    if status is None:
        raise UsageError("`git status` fails here. Name the agent's revision with --revision.")
    changed = {top / entry[3:] for entry in status.split("\0") if entry}
    changes = _digest(top, changed, skipped)
    return f"{commit}+{changes}" if changes else commit


def _digest(top: Path, paths: Iterable[Path], skipped: set[Path]) -> str:
    """Hash the files' names and contents, or return an empty text if no file counts."""
    lines, environments = [], {top: False}
    for path in sorted(paths):
        name = path.relative_to(top)
        if not _CACHES.isdisjoint(name.parts) or _in_environment(path.parent, environments):
            continue
        if path.resolve() not in skipped and (content := _content(path, skipped)):
            lines.append(f"{name.as_posix()}\0{content}\0")
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()[:12] if lines else ""


def _content(path: Path, skipped: set[Path]) -> str | None:
    """Hash a file. Return None for a report of ours, or the file that takes our output."""
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if (path / ".git").exists():
        return _of_repository(path, skipped)
    if not path.is_file():
        return "gone"
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return None
    with path.open("rb") as file:
        block = file.read(1 << 20)
        if _REPORT.match(block[:8192]):
            return None
        digest = hashlib.sha256()
        while block:
            digest.update(block)
            block = file.read(1 << 20)
    return digest.hexdigest()


def _in_environment(folder: Path, known: dict[Path, bool]) -> bool:
    if folder not in known:
        known[folder] = (folder / "pyvenv.cfg").exists() or _in_environment(folder.parent, known)
    return known[folder]


def _files_under(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        folders[:] = [
            name
            for name in folders
            if name not in _CACHES and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(parent, name) for name in files)


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout)
