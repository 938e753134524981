"""`greenroom publish` pushes a suite file and takes the draft through the gate."""

from typing import Annotated

import typer

from greenroom.cli.agent import (
    CONCURRENCY,
    AgentOption,
    ChecksOption,
    ConcurrencyOption,
    RevisionOption,
    SandboxOption,
    attached,
    local_code,
)
from greenroom.cli.common import (
    AssistantOption,
    FileArgument,
    JsonOption,
    RegradeOption,
    TimeoutOption,
    assistant_slug,
    chosen_suite,
    connect,
)
from greenroom.cli.progress import follow, stop_on_signals
from greenroom.cli.push import ForceOption, push, say_pushed
from greenroom.cli.report import say_report
from greenroom.cli.terminal import say, say_json, warn
from greenroom.errors import NoVerdict
from greenroom.publishing import publish
from greenroom.waiting import WaitTimer


def command(
    file: FileArgument = None,
    assistant: AssistantOption = None,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="Keep this note with the version.")
    ] = "",
    force: ForceOption = False,
    reference: AgentOption = None,
    sandbox: SandboxOption = None,
    checks: ChecksOption = None,
    revision: RevisionOption = None,
    concurrency: ConcurrencyOption = CONCURRENCY,
    timeout: TimeoutOption = None,
    regrade: RegradeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Push, run the cases that have no result yet, and publish exactly that draft."""
    suite = chosen_suite(file, assistant)
    slug = suite.assistant if suite else assistant_slug(assistant)
    api = connect()
    code = local_code(reference, sandbox, checks, revision, suite)
    timer = WaitTimer(api, timeout)
    draft_hash = None
    if suite:
        pushed = push(api, suite, force=force, code=code)
        draft_hash = pushed["hash"]
        if not as_json:
            say_pushed(suite, pushed)
    elif code:
        draft_hash = code.pin_draft(api, slug)

    def wait_for(suite_run: str) -> None:
        ended = follow(api, timer, suite_run)
        if not as_json:
            say_report(api, ended)
        if ended.status == "cancelled":
            raise NoVerdict("Not published. The suite run was cancelled.")

    stop_on_signals()
    with attached(code, api, slug, concurrency):
        version = publish(
            api,
            slug,
            draft_hash=draft_hash,
            note=note,
            timer=timer,
            follow=wait_for,
            regrade=regrade,
            warn=warn,
        )
    if as_json:
        say_json(version.data)
    else:
        say(("Published", "green"), f" {slug} as version {version.number} ({version.hash[:12]}).")
