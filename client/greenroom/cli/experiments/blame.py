"""`greenroom blame` names the edits since a version that broke each case."""

import json
from typing import Annotated, Any

import typer

from greenroom.cli.experiments.options import Options, with_options
from greenroom.cli.experiments.running import report, run_experiment
from greenroom.cli.terminal import Style, say
from greenroom.errors import NO_VERDICT, PASSED
from greenroom.results import Experiment
from greenroom.text import count, one_line

_SIDES: tuple[tuple[str, str, Style], ...] = (("before", "-", "red"), ("after", "+", "green"))
_VALUE_CHARACTERS = 1000


@with_options
def command(
    options: Options,
    against: Annotated[
        str, typer.Option(metavar="published", help="The version on which the cases passed.")
    ] = "published",
) -> None:
    """Find the edit since the published version that broke each failing case."""
    experiment = run_experiment(options, "blame", {"against": against}).experiment
    is_decided = all(case["edits"] for case in experiment.result["cases"])
    report(
        options, experiment, lambda: _say_blame(experiment), PASSED if is_decided else NO_VERDICT
    )


def _say_blame(experiment: Experiment) -> None:
    result = experiment.result
    for case in result["cases"]:
        label: tuple[str, Style] = ("BROKEN", "red") if case["edits"] else ("UNDECIDED", "yellow")
        say(label, " ", (one_line(case["name"]), "bold"))
        for edit in case["edits"]:
            _say_edit(edit)
        say("  ", case["reason"])
        if case["undoing_mends"] is False:
            say(("  Undoing this is not enough, since another edit breaks it too.", "yellow"))
        say()
    edits = f"{count(result['edits'], 'edit')} since version {result['against_version']}"
    if result["cases"]:
        broken = sum(bool(case["edits"]) for case in result["cases"])
        say(f"Of {edits}, the cause was found for {broken:,} of {len(result['cases']):,} failing.")
    elif experiment.status == "finished" and not experiment.reason:
        say(f"No case fails after the {edits}.")


def _say_edit(edit: dict[str, Any]) -> None:
    say("  ", edit["part"], f" ({one_line(edit['name'])}):" if edit["name"] else ":")
    for side, mark, style in _SIDES:
        if (value := edit[side]) is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            say((f"    {mark} {one_line(text, _VALUE_CHARACTERS)}", style))
