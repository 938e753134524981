"""Holds the options that every experiment's command takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from greenroom.cli.agent import (
    CONCURRENCY,
    AgentOption,
    ChecksOption,
    ConcurrencyOption,
    RevisionOption,
    SandboxOption,
)
from greenroom.cli.common import (
    AssistantOption,
    FileArgument,
    IncludeStoredOption,
    JsonOption,
    LocalOption,
    OnlyFailedOption,
    TagOption,
    TimeoutOption,
    ToolOption,
)


@dataclass(frozen=True)
class Options:
    context: typer.Context
    file: FileArgument = None
    assistant: AssistantOption = None
    tag: TagOption = None
    tool: ToolOption = None
    only_failed: OnlyFailedOption = False
    include_stored: IncludeStoredOption = False
    local: LocalOption = False
    max_runs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Play at most this many. By default, 2 x estimate."),
    ] = None
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Say what it would take, and start nothing.")
    ] = False
    agent: AgentOption = None
    sandbox: SandboxOption = None
    checks: ChecksOption = None
    revision: RevisionOption = None
    concurrency: ConcurrencyOption = CONCURRENCY
    timeout: TimeoutOption = None
    as_json: JsonOption = False


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command of a function that takes `Options` first, and its own options after it."""
    shared = inspect.signature(Options).parameters
    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

    def run(**given: Any) -> None:
        command(Options(**{name: given.pop(name) for name in shared}), **given)

    run.__doc__ = command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
