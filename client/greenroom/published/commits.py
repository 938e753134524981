"""Copies a commit's files out of a git repository, and writes nothing to that repository."""

import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

_GIT_SECONDS = 600
_SUBMODULE_MODE = "160000 "


class CommitUnavailable(Exception):
    """The commit's files cannot be had, for the reason in the message."""


def repository_root() -> Path:
    try:
        return Path(_git(Path(), "rev-parse", "--show-toplevel")).resolve()
    except CommitUnavailable:
        raise CommitUnavailable("This folder is not in a git repository.") from None


def copy_commit(root: Path, revision: str, target: Path) -> None:
    """Write the files of a commit or a tag, with its submodules, into `target`.

    A commit that a shallow clone lacks is fetched from `origin` into a temporary repository.
    """
    # A branch may have moved since the version was published, so only these two are trusted.
    name = revision if re.fullmatch("[0-9a-f]{7,64}", revision) else f"refs/tags/{revision}"
    git_dir = _git(root, "rev-parse", "--absolute-git-dir")
    with TemporaryDirectory(prefix="greenroom-git-") as scratch:
        if (commit := _find(root, git_dir, name)) is None:
            git_dir = _fetch(root, Path(scratch, "fetched.git"), revision)
            if (commit := _find(root, git_dir, name)) is None:
                raise CommitUnavailable(f"No commit or tag {revision} is here or at origin.")
        target.mkdir(parents=True, exist_ok=True)
        place = [f"--git-dir={git_dir}", f"--work-tree={target}"]
        for setting in ("splitIndex", "sparseCheckout", "fsmonitor"):
            place += ["-c", f"core.{setting}=false"]
        index = os.path.join(scratch, "index")
        _git(target, *place, "read-tree", "--no-recurse-submodules", commit, GIT_INDEX_FILE=index)
        _git(target, *place, "checkout-index", "--all", GIT_INDEX_FILE=index)
        entries = _git(target, *place, "ls-files", "--stage", "-z", GIT_INDEX_FILE=index)
    for entry in entries.split("\0"):
        details, _, path = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (root / path / ".git").exists():
            copy_commit(root / path, details.split()[1], target / path)


def _find(root: Path, git_dir: str, name: str) -> str | None:
    try:
        return _git(root, f"--git-dir={git_dir}", "rev-parse", "--verify", f"{name}^{{commit}}")
    except CommitUnavailable:
        return None


def _fetch(root: Path, git_dir: Path, revision: str) -> str:
    """Fetch every branch and tag, since a server does not resolve a short commit id."""
    try:
        url = _git(root, "remote", "get-url", "origin")
        # CI services keep their credentials in the checkout's own settings.
        listed = _git(root, "config", "--list", "-z").split("\0")
        pairs = [one.partition("\n") for one in listed]
        kept = [one for one in pairs if one[0].startswith(("http.", "credential.", "core.ssh"))]
        settings = {"GIT_CONFIG_COUNT": str(len(kept))}
        for number, (key, _, value) in enumerate(kept):
            settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        _git(root, "init", "--bare", str(git_dir))
        refs = ("+refs/heads/*:refs/fetched/*", "+refs/tags/*:refs/tags/*")
        _git(root, f"--git-dir={git_dir}", "fetch", "--quiet", "--", url, *refs, **settings)
    except CommitUnavailable as error:
        raise CommitUnavailable(
            f"This clone has no commit or tag {revision}, and fetching it failed. {error}"
        ) from None
    return str(git_dir)


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    # Inside a git hook these name the user's own repository and index.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in own}
    try:
        done = subprocess.run(
            ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
            cwd=folder,
            env=environment | {"GIT_TERMINAL_PROMPT": "0"} | variables,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommitUnavailable(f"git did not finish: {type(error).__name__}.") from None
    if done.returncode:
        raise CommitUnavailable(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
