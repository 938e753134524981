"""`greenroom save-test` saves a run as a case and as a pytest file."""

import os
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import typer

from greenroom.cli.common import JsonOption, connect, warn_if_a_file_comes_first, write_file
from greenroom.cli.stated_checks import (
    EvaluationOption,
    ExpectOption,
    WentWrongOption,
    stated_checks,
    stated_stubs,
)
from greenroom.cli.terminal import note, say, say_json, warn
from greenroom.errors import GreenroomError, UsageError
from greenroom.text import one_line

_FIRST_LINE = b"# Written by greenroom save-test."


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's id, or its page's address.")],
    path: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default, tests/greenroom/test_<message>.py."),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The case's name.")] = None,
    turn: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default, the run's last turn.")
    ] = None,
    no_history: Annotated[
        bool, typer.Option("--no-history", help="Leave out the turns before it.")
    ] = False,
    made_up: Annotated[
        list[str] | None,
        typer.Option(metavar="GUARD=TEXT", help="A value to stand where the guard redacted text."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be stored, and store nothing.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Replace a file that save-test wrote, without asking.")
    ] = False,
    went_wrong: WentWrongOption = False,
    expect: ExpectOption = None,
    evaluation: EvaluationOption = None,
    stub: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL=RESULT", help="A result that the recording lacks, as YAML."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Save a run as a case, and write it as a pytest test."""
    route = f"runs/{_run_id(run)}/save-as-test"
    given = {"name": name, "turn": turn, "with_history": not no_history}
    body: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    stated = stated_checks(expect, evaluation)
    body |= stated | ({"went_wrong": True, "forbid_calls": not stated} if went_wrong else {})
    values, stubs = _made_up_values(made_up or []), stated_stubs(stub or [])
    if path:
        _check(path, confirmed=yes or dry_run)
    api = connect()
    body |= {"made_up": values} if values else {}
    preview = api.post(route, body, dry_run=True)
    if sys.stdin.isatty() and not (yes or as_json) and (typed := _ask(preview, values)):
        body["made_up"] = values | typed
        preview = api.post(route, body, dry_run=True)
    if stubs:
        body["case"] = preview["case"] | {"stubs": preview["case"].get("stubs", {}) | stubs}
        preview = api.post(route, body, dry_run=True)
    _say_preview(preview)
    if dry_run:
        return say_json(preview) if as_json else say("Dry run, so nothing was saved.")
    case = api.post(route, body)
    try:
        test = api.send("GET", f"test-cases/{case['id']}/pytest")
        if path is None:
            path = Path(unquote(test.headers["X-Suggested-Path"]))
            _check(path, confirmed=yes)
        write_file(path, test.content)
    except BaseException:
        # The case and its file come together, so that the command can simply be run again.
        with suppress(GreenroomError):
            api.call("DELETE", f"test-cases/{case['id']}", patience=0)
        raise
    warn_if_a_file_comes_first(case["assistant"])
    if as_json:
        return say_json({"path": str(path), "case": case})
    return say(f'Saved the case "{case["name"]}", and wrote {path}.')


def _run_id(given: str) -> uuid.UUID:
    try:
        return uuid.UUID(given.strip().rstrip("/").rpartition("/")[2])
    except ValueError:
        raise UsageError("RUN must be a run's id, or the address of its page.") from None


def _made_up_values(options: list[str]) -> dict[str, str]:
    if any("=" not in option for option in options):
        raise UsageError("--made-up takes GUARD=TEXT, such as cards=4242424242424242.")
    return dict(option.split("=", 1) for option in options)


def _ask(preview: Any, given: dict[str, str]) -> dict[str, str]:
    typed = {}
    for guard in preview["made_up_for"]:
        if guard not in given:
            note(f'The guard "{guard}" redacted text. Type a made-up value, or Enter to skip:')
            typed[guard] = sys.stdin.readline().strip()
    return {guard: value for guard, value in typed.items() if value}


def _say_preview(preview: Any) -> None:
    for each in preview["stored_text"]:
        origin = "a model's" if each["origin"] == "model" else "production"
        note(f"Holds {origin} text in {each['field']}: ", (one_line(each["text"]), "dim"))
    for line in preview["notes"]:
        note(line)
    for line in [*preview["warnings"], *(each["message"] for each in preview["problems"])]:
        warn(line)


def _check(path: Path, *, confirmed: bool) -> None:
    if path.suffix != ".py":
        raise UsageError(f"{path} must end in .py.")
    if not Path(os.path.realpath(path)).is_relative_to(Path.cwd().resolve()):
        raise UsageError(f"{path} is outside the working directory.")
    if not os.path.lexists(path):
        return
    is_ours = path.is_file() and path.read_bytes().splitlines()[:1] == [_FIRST_LINE]
    if path.is_symlink() or not is_ours:
        raise UsageError(f"{path} exists, and save-test did not write it. Give another --path.")
    if not confirmed:
        note(f"{path} exists. Replace it? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UsageError(f"{path} was kept. Replace it with --yes, or give another --path.")
