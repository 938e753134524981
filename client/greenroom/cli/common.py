"""The options that commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from greenroom.api import Api
from greenroom.cli.terminal import warn
from greenroom.errors import UsageError
from greenroom.suite import FILE_NAME
from greenroom.suite.loading import Suite, named_suite

SUITE_FILE = Path(FILE_NAME)

AssistantOption = Annotated[
    str | None,
    typer.Option(
        "--assistant",
        metavar="SLUG",
        help="The assistant. By default, the one that greenroom.yaml names.",
    ),
]
FileArgument = Annotated[
    Path | None,
    typer.Argument(metavar="FILE", help="The suite file. By default, greenroom.yaml."),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option("--timeout", min=0, metavar="SECONDS", help="Cancel and exit with 3 after this."),
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TagOption = Annotated[
    list[str] | None,
    typer.Option(
        "--tag", metavar="TAG", help="Only cases with this tag. Repeat it for any of several."
    ),
]
ToolOption = Annotated[
    str | None, typer.Option("--tool", metavar="ID", help="Only cases that use this tool.")
]
LocalOption = Annotated[
    bool, typer.Option("--local", help="Start a private server for this run. It needs no key.")
]
OnlyFailedOption = Annotated[
    bool, typer.Option("--only-failed", help="Only cases that did not pass last time.")
]
IncludeStoredOption = Annotated[
    bool, typer.Option("--include-stored", help="Also the stored cases that the file lacks.")
]
RegradeOption = Annotated[
    bool,
    typer.Option("--regrade", help="Grade stored conversations again where only checks changed."),
]


def connect() -> Api:
    return Api(notify=warn)


def assistant_slug(given: str | None) -> str:
    """Return `--assistant`, or else the assistant of the suite file in the working directory."""
    if given:
        return given
    if not SUITE_FILE.exists():
        raise UsageError(
            "Name the assistant with --assistant SLUG, or run `greenroom init`: "
            "there is no greenroom.yaml here."
        )
    return named_suite(SUITE_FILE).assistant


def chosen_suite(file: Path | None, assistant: str | None) -> Suite | None:
    """Load FILE, or else the working directory's suite file unless it is for another assistant."""
    if file:
        return named_suite(file, assistant)
    if not SUITE_FILE.exists():
        return None
    suite = named_suite(SUITE_FILE, assistant)
    named = suite.top.root.value.get("assistant") or assistant
    return suite if str(named) == suite.assistant else None


def warn_if_a_file_comes_first(slug: str) -> None:
    """Say, after a case was stored, that a plain `greenroom test` here would pass without it."""
    with suppress(UsageError):  # A broken suite file is reported by the commands that need it.
        if chosen_suite(None, slug):
            warn(
                f"`greenroom test` runs only the cases of {FILE_NAME}. Add the stored ones to it "
                "with `greenroom pull`, or give --include-stored."
            )


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
