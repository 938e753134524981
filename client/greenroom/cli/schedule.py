"""`greenroom schedule` manages the suites that run at set times."""

from itertools import islice
from typing import Annotated, Any

import typer

from greenroom.cli.common import (
    AssistantOption,
    JsonOption,
    TagOption,
    TimeoutOption,
    ToolOption,
    assistant_slug,
    connect,
)
from greenroom.cli.progress import follow, stop_on_signals
from greenroom.cli.terminal import say, say_json, say_table, warn
from greenroom.errors import FAILED, NO_VERDICT, PASSED
from greenroom.results import Schedule
from greenroom.schedules import Schedules
from greenroom.waiting import WaitTimer

command = typer.Typer(no_args_is_help=True, help="Run a suite at set times.")

_FIRINGS_SHOWN = 10
_CASES_SHOWN = 50

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="See `schedule list`.")]
ZoneOption = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="Such as Europe/Berlin. At first, UTC."),
]
VersionOption = Annotated[
    str | None,
    typer.Option("--version", metavar="published|draft|N", help="At first, the published one."),
]
RepeatsOption = Annotated[
    int | None, typer.Option("--repeats", min=1, metavar="N", help="Runs of each case.")
]


@command.command()
def add(
    cron: Annotated[str, typer.Argument(metavar="CRON", help='In quotes, as "0 3 * * *".')],
    assistant: AssistantOption = None,
    timezone: ZoneOption = None,
    version: VersionOption = None,
    tags: TagOption = None,
    tool: ToolOption = None,
    repeats: RepeatsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a schedule, which runs the stored cases."""
    body = _given(version=version, tags=tags or None, tool=tool, repeats=repeats)
    settings = _given(timezone=timezone, suite_run=body)
    _show(Schedules(connect()).add(assistant_slug(assistant), cron, **settings), as_json)


@command.command("list")
def list_all(assistant: AssistantOption = None, as_json: JsonOption = False) -> None:
    """List the assistant's schedules."""
    schedules = list(Schedules(connect()).list(assistant_slug(assistant)))
    if as_json:
        say_json([each.data for each in schedules])
    elif not schedules:
        say('There are no schedules. Add one with `greenroom schedule add "0 3 * * *"`.')
    else:
        rows = [
            [
                *(each.id, each.cron, each.timezone, _time(each.next_at) or "paused"),
                each.last_firing.status if each.last_firing else "not yet",
            ]
            for each in schedules
        ]
        say_table(["Id", "Cron", "Time zone", "Next", "Last firing"], rows)
        for warning in dict.fromkeys(text for each in schedules for text in each.warnings):
            warn(warning)


@command.command()
def show(schedule: IdArgument, as_json: JsonOption = False) -> None:
    """Show a schedule, with its latest firings."""
    schedules = Schedules(connect())
    _show(schedules.get(schedule), as_json)
    firings = () if as_json else islice(schedules.firings(schedule), _FIRINGS_SHOWN)
    if rows := [[_time(each.fired_at), each.status, each.reason] for each in firings]:
        say()
        say_table(["Fired", "Status", "Found"], rows)


@command.command()
def change(
    schedule: IdArgument,
    cron: Annotated[str | None, typer.Option(metavar="LINE", help="A new cron line.")] = None,
    timezone: ZoneOption = None,
    version: VersionOption = None,
    tags: TagOption = None,
    tool: ToolOption = None,
    repeats: RepeatsOption = None,
    enabled: Annotated[
        bool | None, typer.Option("--resume/--pause", help="Let it fire, or stop it firing.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Change the settings that are given, and take the schedule over."""
    schedules = Schedules(connect())
    settings = _given(cron=cron, timezone=timezone, enabled=enabled)
    if body := _given(version=version, tags=tags or None, tool=tool, repeats=repeats):
        settings["suite_run"] = schedules.get(schedule).suite_run | body
    _show(schedules.change(schedule, **settings), as_json)


@command.command()
def run(schedule: IdArgument, timeout: TimeoutOption = None, as_json: JsonOption = False) -> None:
    """Fire a schedule now and wait. It exits as `greenroom test` does."""
    stop_on_signals()
    api = connect()
    suite = follow(api, WaitTimer(api, timeout), Schedules(api).run(schedule).id)
    if as_json:
        say_json(suite.data)
    else:
        for case in (suite.diagnosis or {}).get("cases", [])[:_CASES_SHOWN]:
            label = case["outcome"].replace("_", " ").upper()
            say((label, "red" if case["alerts"] else "yellow"), " ", (case["name"], "bold"))
            say("  ", case["reason"])
        passes = f"{suite.counts.passed:,} of {suite.counts.total:,} passed."
        say((f"{suite.status.capitalize()}:", "bold"), f" {passes} {suite.reason}".rstrip())
        say(suite.url)
    raise typer.Exit({"passed": PASSED, "failed": FAILED}.get(suite.status, NO_VERDICT))


@command.command()
def remove(schedule: IdArgument) -> None:
    """Delete a schedule. Its suite runs are kept."""
    Schedules(connect()).remove(schedule)
    say(f"Removed {schedule}.")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _time(moment: str | None) -> str:
    return f"{moment[:10]} {moment[11:16]} UTC" if moment else ""


def _show(schedule: Schedule, as_json: bool) -> None:
    if as_json:
        say_json(schedule.data)
        return
    say((schedule.description, "bold"), f", in {schedule.timezone}.")
    say(f"Id: {schedule.id}")
    say(f"Next: {_time(schedule.next_at)}" if schedule.enabled else "It is paused.")
    say(schedule.url)
    for warning in schedule.warnings:
        warn(warning)
