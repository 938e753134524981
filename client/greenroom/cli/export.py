"""`greenroom export` writes cases or results to a file."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from greenroom.api import assistant_path
from greenroom.cli.common import SUITE_FILE, AssistantOption, assistant_slug, connect, write_file
from greenroom.cli.terminal import is_terminal, note, say
from greenroom.errors import UsageError


class Form(str, Enum):
    yaml = "yaml"
    json = "json"
    csv = "csv"


_BY_SUFFIX = {".yml": Form.yaml, **{f".{form.value}": form for form in Form}}


def command(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Where to write. By default, standard output."),
    ] = None,
    assistant: AssistantOption = None,
    form: Annotated[
        Form | None, typer.Option("--as", help="By default FILE's extension, or else yaml.")
    ] = None,
    results: Annotated[
        UUID | None,
        typer.Option("--results", metavar="SUITE_RUN", help="Export its results as CSV instead."),
    ] = None,
) -> None:
    """Export an assistant's cases, or a suite run's results."""
    if file and file.name == SUITE_FILE.name:
        raise UsageError(f"An export has no Spec. To update {file}, run `greenroom pull`.")
    if file and not form and not (form := _BY_SUFFIX.get(file.suffix.lower())):
        raise UsageError("Name a file that ends in .yaml, .json or .csv, or use --as.")
    if results and form not in (None, Form.csv):
        raise UsageError("Results are exported as CSV. For JSON, run `greenroom test --json`.")
    if results:
        response = connect().send("GET", f"suite-runs/{results}/csv")
    else:
        path = f"{assistant_path(assistant_slug(assistant))}/test-cases/export"
        response = connect().send("GET", path, query={"as": (form or Form.yaml).value})
    if file:
        write_file(file, response.content)
        note(f"Wrote {file}.")
    elif is_terminal(sys.stdout):
        say(response.text.rstrip())
    else:
        sys.stdout.buffer.write(response.content)
