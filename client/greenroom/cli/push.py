"""`greenroom push` stores a suite file on the server."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.agent import AgentOption, ChecksOption, RevisionOption, SandboxOption, local_code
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
from greenroom.errors import WRONG_USAGE, Problem
from greenroom.suite.baselines import BaselineFile
from greenroom.suite.loading import Suite, named_suite
from greenroom.suite.sending import contents, send

if TYPE_CHECKING:
    from greenroom.local_code import LocalCode

ForceOption = Annotated[
    bool, typer.Option("--force", help="Overwrite edits that were made in the dashboard.")
]


def command(
    file: FileArgument = None,
    assistant: AssistantOption = None,
    dry_run: DryRunOption = False,
    force: ForceOption = False,
    reference: AgentOption = None,
    sandbox: SandboxOption = None,
    checks: ChecksOption = None,
    revision: RevisionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store a suite file's Spec as the draft, and its cases."""
    suite = named_suite(file or SUITE_FILE, assistant)
    code = local_code(reference, sandbox, checks, revision, suite)
    pushed = push(connect(), suite, force=force, dry_run=dry_run, code=code)
    if as_json:
        say_json(pushed)
    else:
        say_pushed(suite, pushed, dry_run=dry_run)
    if not force and any(change["conflict"] for change in pushed["changes"]):
        warn("This push would be refused. Run `greenroom pull` first, or overwrite with --force.")
        raise typer.Exit(WRONG_USAGE)


def push(
    api: Api, suite: Suite, *, force: bool, dry_run: bool = False, code: "LocalCode | None" = None
) -> Any:
    if code:
        code.pin_file(suite)
    path, body = f"{assistant_path(suite.assistant)}/push", contents(suite) | {"force": force}
    pushed = send(api, suite, lambda: api.post(path, body, dry_run=dry_run))
    for problem in pushed["problems"]:
        warn(suite.locate(Problem(problem["code"], problem["message"], problem["field"])))
    for warning in pushed.get("warnings", ()):
        warn(warning)
    if not dry_run:
        BaselineFile.beside(suite).follow_push(api, force=force)
    return pushed


def say_pushed(suite: Suite, pushed: Any, *, dry_run: bool = False) -> None:
    for line in pushed["diff"].split("\n") if pushed["diff"] else ():
        say((line, "green" if line.startswith("+") else "red" if line.startswith("-") else "dim"))
    summary = say_changes(pushed["changes"])
    if not pushed["changes"]:
        say(f"Nothing to push: {suite.assistant} is up to date.")
    elif dry_run:
        say(f"Dry run, so nothing was changed. A push would leave {summary}.")
    else:
        say(f"Pushed to {suite.assistant}: {summary}.")
