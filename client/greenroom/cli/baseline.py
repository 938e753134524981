"""`greenroom baseline` updates, compares and syncs baselines."""

from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import Api
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, connect
from greenroom.cli.differences import id_in, say_conversations, say_spec_diff, say_steps
from greenroom.cli.terminal import say, say_json, warn
from greenroom.errors import FAILED, PASSED, NoVerdict, UsageError
from greenroom.suite.baselines import BaselineFile
from greenroom.text import count, one_line

command = typer.Typer(no_args_is_help=True, help="Record the tool calls that cases usually make.")

_SHOWN = 50

FileOption = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="The baseline file. By default, SLUG.baselines.json."),
]
SuiteRunOption = Annotated[
    str | None, typer.Option(metavar="ID", help="Use only this suite run's runs.")
]


@command.command()
def update(
    min_runs: Annotated[
        int, typer.Option(min=1, metavar="N", help="A case needs this many sound runs.")
    ] = 3,
    suite_run: SuiteRunOption = None,
    file: FileOption = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rebuild the baselines from the newest runs, and write the file."""
    body = {"min_runs": min_runs, "suite_run": suite_run and id_in(suite_run)}
    api, baselines = connect(), BaselineFile(assistant_slug(assistant), file)
    baselines.add_missing(api)
    report = api.post(f"{baselines.route}/update", body)
    if built := report["updated"] or report["unchanged"]:
        baselines.pull(api)
    if as_json:
        say_json(report)
    else:
        for case in report["skipped"][:_SHOWN]:
            say(("SKIPPED", "yellow"), f" {one_line(case['name'])}: {case['reason']}")
        if built:
            counts = ", ".join(f"{len(names):,} {kind}" for kind, names in report.items() if names)
            say(f"Baselines: {counts}. Commit {baselines.path}.")
    if not built:
        raise NoVerdict(f"No baseline was built. First run: greenroom test --repeats {min_runs}")


@command.command()
def accept(
    run: Annotated[str, typer.Argument(help="The id or address of a run that took the path.")],
    reason: Annotated[str, typer.Option(help="Why the path is right. It is kept in the file.")],
    file: FileOption = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a run's path to its case's baseline, and write the file."""
    body = {"run": id_in(run), "reason": reason}
    api, baselines = connect(), BaselineFile(assistant_slug(assistant), file)
    baselines.add_missing(api)
    accepted = api.post(f"{baselines.route}/accept", body)
    baselines.pull(api)
    if as_json:
        say_json(accepted)
    else:
        paths = count(len(accepted["baseline"]["variants"]), "known path")
        say(f'"{accepted["name"]}" now has {paths}. Commit {baselines.path}.')


@command.command()
def diff(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN [OTHER]]",
            help="One run to hold against its baseline, or two to put side by side.",
        ),
    ] = None,
    suite_run: SuiteRunOption = None,
    mode: Annotated[str, typer.Option(metavar="exact|structural")] = "exact",
    file: FileOption = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show where the newest runs left their baselines. It exits with 1 if paths differ."""
    ids = [id_in(given) for given in runs or ()]
    if len(ids) > 2:
        raise UsageError("Name two runs at most.")
    if len(ids) == 2 and (suite_run or mode != "exact"):
        raise UsageError("Two runs are compared exactly. Leave out --suite-run and --mode.")
    api = connect()
    if len(ids) == 2:
        raise typer.Exit(_diff_runs(api, ids[0], ids[1], as_json))
    baselines = BaselineFile(assistant_slug(assistant), file)
    only = {"run": ids[0] if ids else None, "suite_run": suite_run and id_in(suite_run)}
    found = api.get(f"{baselines.route}/diff", mode=mode, **only)
    baselines.warn_if_different(api)
    (say_json if as_json else _say_departures)(found)
    if not found["compared"]:
        raise NoVerdict(
            "No case has both a run and a stored baseline. "
            "`greenroom baseline update` builds baselines, and `push` stores a file's."
        )
    raise typer.Exit(FAILED if found["departures"] else PASSED)


@command.command()
def pull(
    file: FileOption = None, assistant: AssistantOption = None, as_json: JsonOption = False
) -> None:
    """Replace the file with the stored baselines."""
    baselines = BaselineFile(assistant_slug(assistant), file)
    _say_copied(baselines.pull(connect()), f"are in {baselines.path}", as_json)


@command.command()
def push(
    file: FileOption = None, assistant: AssistantOption = None, as_json: JsonOption = False
) -> None:
    """Replace the stored baselines with the file."""
    baselines = BaselineFile(assistant_slug(assistant), file)
    _say_copied(baselines.push(connect()), f"are stored, from {baselines.path}", as_json)


def _say_copied(stored: dict[str, Any], where: str, as_json: bool) -> None:
    if as_json:
        say_json(stored)
    else:
        say(f"The baselines of {count(len(stored['cases']), 'case')} {where}.")


def _say_departures(found: dict[str, Any]) -> None:
    departures = found["departures"]
    for each in departures[:_SHOWN]:
        say(("NEW PATH", "red"), " ", (each["name"], "bold"), f", in {count(each['runs'], 'run')}")
        say_steps(each["steps"])
        say((f"  If it is right: greenroom baseline accept {each['run']} --reason TEXT\n", "dim"))
    if len(departures) > _SHOWN:
        say(f"And {len(departures) - _SHOWN:,} more. --json lists them all.")
    if found["without_baseline"]:
        warn(f"Without a baseline: {count(len(found['without_baseline']), 'case')}.")
    say(f"{count(len(departures), 'new path')} in {count(found['compared'], 'case')}.")


def _diff_runs(api: Api, before: str, after: str, as_json: bool) -> int:
    found = api.get(f"runs/{after}/diff", **{"with": before})
    if as_json:
        say_json(found)
    else:
        say_spec_diff(found["spec_diff"])
        say(("The path is the same." if found["same_path"] else "The path changed:", "bold"))
        say_steps(found["path"])
        say()
        say_conversations(found)
    return PASSED if found["same_path"] else FAILED
