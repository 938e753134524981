"""`greenroom pull` brings the server's edits into a suite file."""

from typing import Annotated

import typer

from greenroom.cli.changes import say_changes
from greenroom.cli.common import (
    SUITE_FILE,
    AssistantOption,
    DryRunOption,
    FileArgument,
    JsonOption,
    connect,
)
from greenroom.cli.terminal import say, say_json, warn
from greenroom.errors import WRONG_USAGE, UsageError
from greenroom.suite.loading import load_suite, named_suite
from greenroom.suite.pulling import pull
from greenroom.suite.starter import heading

_HIDDEN = ("place", "was", "now")


def command(
    file: FileArgument = None,
    assistant: AssistantOption = None,
    dry_run: DryRunOption = False,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite edits in the file that were never pushed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring the stored draft and cases into a suite file. Its comments and layout stay."""
    path = file or SUITE_FILE
    api = connect()
    if path.exists():
        suite = named_suite(path, assistant)
    elif assistant:
        suite = load_suite(path, {path: heading(api.url, assistant)})
    else:
        raise UsageError(f"There is no file {path}. Name an assistant with --assistant to make it.")
    pulled = pull(api, suite, force=force, dry_run=dry_run)
    changes = [{k: v for k, v in each.items() if k not in _HIDDEN} for each in pulled["changes"]]
    if as_json:
        say_json(pulled | {"changes": changes})
    else:
        summary = say_changes(changes)
        if not pulled["files"]:
            say(f"Nothing to pull: {path} has all that {suite.assistant} has.")
        elif dry_run:
            say(f"Dry run, so nothing was changed. A pull would leave {summary}.")
        else:
            say(f"Pulled into {', '.join(pulled['files'])}: {summary}.")
    if not force and any(change["conflict"] for change in changes):
        warn("This pull would be refused. Commit your edits, then overwrite them with --force.")
        raise typer.Exit(WRONG_USAGE)
