"""Keeps one comment up to date on the pull request that a GitHub Actions job runs for."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from greenroom.errors import NoVerdict, UsageError

ACTIONS_BOT = "github-actions[bot]"
_COMMENT_CHARACTERS = 65_536
_CUT = "The summary is cut short to fit a comment. The job's page has all of it.\n\n"


class ReadOnly(Exception):
    """GitHub does not let the token write, as for a pull request from a fork."""


@dataclass(frozen=True)
class Job:
    repository: str
    pull_request: int
    commit: str
    url: str

    @classmethod
    def from_environment(cls) -> "Job":
        event = json.loads(Path(_variable("GITHUB_EVENT_PATH")).read_bytes())
        if "pull_request" not in event:
            raise UsageError("This job does not run for a pull request.")
        pull, repository = event["pull_request"], _variable("GITHUB_REPOSITORY")
        runs = f"{_variable('GITHUB_SERVER_URL')}/{repository}/actions/runs"
        # GITHUB_SHA names a trial merge, which is no commit of the pull request.
        commit = pull["head"]["sha"]
        return cls(repository, pull["number"], commit, f"{runs}/{_variable('GITHUB_RUN_ID')}")


def keep_comment(job: Job, name: str, text: str, author: str) -> dict[str, Any] | None:
    """Make the comment called `name` say `text`, and return it. An older commit's job does not."""
    marker = f"<!-- greenroom {hashlib.sha256(os.fsencode(name)).hexdigest()[:16]} -->\n"
    body = {"body": _fitted(f"{marker}Commit {job.commit} · [The job]({job.url})\n\n", text)}
    headers = {
        "Authorization": f"Bearer {_variable('GITHUB_TOKEN')}",
        "Accept": "application/vnd.github+json",
    }
    base = f"{_variable('GITHUB_API_URL')}/repos/{job.repository}"
    with httpx.Client(base_url=base, headers=headers, timeout=30) as github:
        comments = f"issues/{job.pull_request}/comments"
        ours = [
            f"issues/comments/{comment['id']}"
            for comment in _each(github, comments)
            if (comment["user"] or {}).get("login") == author
            and comment.get("body", "").startswith(marker.rstrip())
        ]
        # This is asked last, so that a push has the least time to come between it and the write.
        if _send(github, "GET", f"pulls/{job.pull_request}").json()["head"]["sha"] != job.commit:
            return None
        method, path = ("PATCH", ours[0]) if ours else ("POST", comments)
        written: dict[str, Any] = _send(github, method, path, body).json()
        for duplicate in ours[1:]:  # Two jobs that start together may each have added one.
            _send(github, "DELETE", duplicate)
    return written


def _fitted(head: str, text: str) -> str:
    """Cut between lines, since half a span of code would set the mentions in it free."""
    if len(head + text) <= _COMMENT_CHARACTERS:
        return head + text
    return (head + _CUT + text)[:_COMMENT_CHARACTERS].rpartition("\n")[0]


def _each(github: httpx.Client, path: str) -> Iterator[dict[str, Any]]:
    address: str | None = f"{path}?per_page=100"
    while address:
        page = _send(github, "GET", address)
        yield from page.json()
        address = page.links.get("next", {}).get("url")


def _send(github: httpx.Client, method: str, path: str, body: object = None) -> httpx.Response:
    try:
        response = github.request(method, path, json=body)
    except httpx.TransportError as error:
        raise NoVerdict(f"GitHub cannot be reached ({type(error).__name__}).") from None
    if response.status_code == 403 and "not accessible by" in response.text:
        raise ReadOnly
    if not response.is_success:
        raise NoVerdict(f"GitHub answered {response.status_code}: {response.text[:300]}")
    return response


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise UsageError(f"{name} is not set. This command is for a step of GitHub Actions.")
    return value
