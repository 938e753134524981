"""Holds the options that name the user's code, and attaches that code while a command runs."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from greenroom.api import Api
from greenroom.cli.terminal import note, warn
from greenroom.errors import UsageError
from greenroom.suite.loading import Suite

if TYPE_CHECKING:
    from greenroom.agents.attachment import Attachment
    from greenroom.local_code import LocalCode

AgentOption = Annotated[
    str | None,
    typer.Option("--agent", metavar="MODULE:OBJECT", help="The agent in your code, as app:agent."),
]
SandboxOption = Annotated[
    str | None,
    typer.Option(
        "--sandbox", metavar="MODULE:CLASS", help="The class that answers tool calls, as shop:Shop."
    ),
]
ChecksOption = Annotated[
    str | None,
    typer.Option("--checks", metavar="MODULE", help="The module with the python checks."),
]
RevisionOption = Annotated[
    str | None,
    typer.Option(
        "--revision",
        metavar="NAME",
        help="Your code's revision. By default, the git commit and a digest of what has changed.",
    ),
]
ConcurrencyOption = Annotated[
    int,
    typer.Option("--concurrency", min=1, max=200, metavar="N", help="Turns or calls at once."),
]
CONCURRENCY = 8


def local_code(
    agent: str | None,
    sandbox: str | None,
    checks: str | None,
    revision: str | None,
    suite: Suite | None,
    reports: Iterable[Path] = (),
) -> "LocalCode | None":
    """Load what the options name, or return None if they name no code."""
    if agent is None and sandbox is None and checks is None:
        if revision is not None:
            raise UsageError(
                "--revision names your code, so it needs --agent, --sandbox or --checks."
            )
        return None
    from greenroom.local_code import LocalCode

    return LocalCode(
        agent=agent,
        sandbox=sandbox,
        checks=checks,
        revision=revision,
        suite=suite,
        reports=reports,
        notify=_say_note,
    )


def attached(
    code: "LocalCode | None", api: Api, slug: str, concurrency: int
) -> contextlib.AbstractContextManager[object]:
    return serving(code, api, slug, concurrency) if code else contextlib.nullcontext()


@contextlib.contextmanager
def serving(
    code: "LocalCode", api: Api, slug: str, concurrency: int, *, takes_unpinned: bool = False
) -> Iterator["Attachment"]:
    """Attach the code, and tell the user what to know about it."""
    with (
        contextlib.redirect_stdout(_OwnOutput(sys.stdout)),
        code.attached(api, slug, concurrency, takes_unpinned=takes_unpinned) as attachment,
    ):
        _say_notes(code, slug)
        if not attachment.counts_at_gate:
            _say_note('This key lacks "write", so its results do not open the gate.')
        yield attachment
        if attachment.failure:
            warn(f"The agent stopped taking turns. {attachment.failure}")


def _say_notes(code: "LocalCode", slug: str) -> None:
    connector = code.parts.agent
    parts = (
        f"{code.labels[name]} ({connector.framework if connector and name == 'agent' else name})"
        for name in code.parts.names
    )
    note(f"Attached {', '.join(parts)} to {slug}, at revision {code.revision}.")
    if connector is None:
        return
    if not connector.applies_stubs:
        warn("Stubs cannot apply to it: its tools run for real, and a case with stubs errors.")
    elif code.parts.sandbox:
        _say_note("Stubs or the sandbox answer its tools, unless the Spec has case_runs: live.")
    else:
        _say_note("Its tools are stubbed, unless the Spec has case_runs: live.")
    for line in connector.notes:
        _say_note(line)


def _say_note(line: str) -> None:
    note(("Note: ", "dim"), line)


class _OwnOutput:
    """Keeps standard output for the command, and sends what the agent prints to standard error."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        is_command = threading.current_thread() is threading.main_thread()
        return getattr(self._stream if is_command else sys.stderr, name)
