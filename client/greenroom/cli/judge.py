"""`greenroom judge` labels judged checks, measures the judges and tries others."""

import time
from typing import Annotated, Any
from urllib.parse import quote

import typer

from greenroom.api import assistant_path
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, connect
from greenroom.cli.differences import id_in
from greenroom.cli.terminal import say, say_json, say_table, warn
from greenroom.errors import NoVerdict

command = typer.Typer(help="Measure the judges against people's labels.", no_args_is_help=True)

_COLUMNS = ["Labelled", "Agreed", "Kappa", "False passes", "False failures"]


@command.command()
def label(run: str, check: str, outcome: str, note: str = "") -> None:
    """Give your own verdict, passed or failed, on a run's judged check."""
    path = f"runs/{id_in(run)}/labels/{quote(check, safe='')}"
    stored = connect().call("PUT", path, json={"outcome": outcome, "note": note})
    say(f"You said {stored['outcome']}, and the judge said {stored['judge_outcome']}.")


@command.command()
def agreement(assistant: AssistantOption = None, as_json: JsonOption = False) -> None:
    """Show how often each rubric and judge model agrees with the labels."""
    found = connect().get(f"{assistant_path(assistant_slug(assistant))}/judge-agreement")
    if as_json:
        say_json(found)
        return
    checks = found["checks"]
    rows = [[c["name"], c["key"][:8], c["model"] or "", *_cells(c)] for c in checks]
    say_table(["Check", "Key", "Model", *_COLUMNS], [*rows, ["All", "", "", *_cells(found)]])
    for check in checks:
        for kind in ("pass", "failure"):
            for run in check[f"false_{kind}_runs"]:
                say(f"{check['name']}: a false {kind} in run {run}")
    for each in checks or [found]:
        if each["warning"]:
            warn(f"{each.get('name', 'All')}: {each['warning']}")


@command.command("try")
def try_another(
    check: Annotated[str, typer.Argument(help="The check's name or key.")],
    rubric: str | None = None,
    threshold: float | None = None,
    provider: str | None = None,
    model: str | None = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Try another rubric, threshold or judge model on the labelled runs."""
    api, path = connect(), f"{assistant_path(assistant_slug(assistant))}/judge-trials"
    changes = {"rubric": rubric, "threshold": threshold, "provider": provider, "model": model}
    trial = api.post(path, {"check": check} | {k: v for k, v in changes.items() if v is not None})
    while trial["status"] == "running":
        time.sleep(0.5)
        trial = api.get(f"judge-trials/{trial['id']}")
    if as_json:
        say_json(trial)
    else:
        say_table(["", *_COLUMNS], [[side, *_cells(trial[side])] for side in ("before", "after")])
        say(f"To adopt it: greenroom judge adopt {trial['id']}")
    if trial["after"]["warning"]:
        warn(trial["after"]["warning"])
    if trial["skipped"]:
        warn(f"Labels left out: {trial['skipped']}.")
    if errors := [row["reason"] for row in trial["rows"] if row["after"] == "errored"]:
        raise NoVerdict(f"{len(errors)} of the gradings errored. {errors[0]}")


@command.command()
def adopt(trial: str) -> None:
    """Write a trial's changes to the stored draft and its active cases."""
    adopted = connect().post(f"judge-trials/{id_in(trial)}/adopt", {})
    say(f"Checks changed: {adopted['checks']}. Run greenroom pull to update a suite file.")


def _cells(figures: dict[str, Any]) -> list[str]:
    agreed = "unknown"
    if figures["interval"]:
        agreed = "{:.0%} ({:.0%} to {:.0%})".format(figures["agreement"], *figures["interval"])
    kappa = "undefined" if figures["kappa"] is None else f"{figures['kappa']:.3f}"
    counts = [str(figures[key]) for key in ("false_passes", "false_failures")]
    return [str(figures["labelled"]), agreed, kappa, *counts]
