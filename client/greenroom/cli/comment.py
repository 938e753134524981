"""Defines `greenroom comment`, which shows a suite run's summary on a GitHub pull request."""

import os
from pathlib import Path
from typing import Annotated

import typer

from greenroom.cli.terminal import say, warn
from greenroom.errors import UsageError
from greenroom.github import ACTIONS_BOT, Job, ReadOnly, keep_comment
from greenroom.text import one_line


def command(
    name: Annotated[str, typer.Argument(help="Each name has one comment. Use one for each suite.")],
    markdown: Annotated[
        Path | None,
        typer.Option(dir_okay=False, metavar="FILE", help="The summary that `test` was to write."),
    ] = None,
    running: Annotated[
        bool, typer.Option("--running", help="Say that the tests have begun.")
    ] = False,
    author: Annotated[
        str, typer.Option(metavar="LOGIN", help="Whom GITHUB_TOKEN writes as.")
    ] = ACTIONS_BOT,
) -> None:
    """Keep one comment on this job's GitHub pull request up to date."""
    if running == bool(markdown):
        raise UsageError("Give either --running or --markdown FILE.")
    job, label = Job.from_environment(), f"`{one_line(name).replace('`', '')[:200]}`"
    text = f"## ⏳ {label}: Running\n"
    if markdown:
        text = markdown.read_text("utf-8", "replace").strip() if markdown.is_file() else ""
        text = text or f"## ⚠️ {label}: No verdict\n\nThe tests did not end. The job's log says why."
        if job_page := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(job_page, "a", encoding="utf-8") as page:
                print(text, file=page)
    try:
        written = keep_comment(job, name, text, author)
    except ReadOnly:
        warn(
            "No comment was written, since the token is read-only. It always is for a fork. "
            "Otherwise give the job the permission `pull-requests: write`."
        )
        return
    if written is None:
        say("The pull request has a newer commit, so its comment was left alone.")
        return
    say(written["html_url"])
    if (login := written["user"]["login"]) != author:
        warn(f"Add --author '{login}', or each run writes a new comment.")
