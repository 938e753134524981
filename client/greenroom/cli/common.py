"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from greenroom.api import Api
from greenroom.cli.terminal import warn
from greenroom.errors import UsageError

SUITE_FILE = Path("greenroom.yaml")

AssistantOption = Annotated[
    str | None,
    typer.Option(
        "--assistant",
        metavar="SLUG",
        help="The assistant. By default, the one that greenroom.yaml names.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def connect() -> Api:
    return Api(notify=warn)


def assistant_slug(given: str | None) -> str:
    """`--assistant`, or else the assistant of the suite file in the working directory."""
    if given:
        return given
    if not SUITE_FILE.exists():
        raise UsageError("There is no greenroom.yaml here. Name an assistant with --assistant.")
    import yaml

    return str(yaml.load(SUITE_FILE.read_bytes(), yaml.BaseLoader)["assistant"])


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
