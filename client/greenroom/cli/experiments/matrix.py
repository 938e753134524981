"""`greenroom matrix` compares models, prompts or parameters on the same cases."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import Api
from greenroom.cli.experiments.options import Options, with_options
from greenroom.cli.experiments.running import report, run_experiment
from greenroom.cli.terminal import say, say_table, warn
from greenroom.errors import NO_VERDICT, PASSED
from greenroom.explaining import dollars
from greenroom.suite.loading import load_variants
from greenroom.text import count, one_line

_CASES_SHOWN = 50
_UNCHANGED = "as it is"


@with_options
def command(
    options: Options,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="A model to compare. Repeat it for several."),
    ] = None,
    variants_file: Annotated[
        Path | None,
        typer.Option("--variants", metavar="FILE", help="A YAML list of {name, spec}."),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run each case this many times.")
    ] = None,
) -> None:
    """Compare variants of the assistant on the same cases, under one judge and simulator.

    One variant alone is compared with the Spec as it is. With none, the assistant's stored
    variants are compared.
    """
    variants = load_variants(variants_file) if variants_file else []
    variants += [{"name": model, "spec": {"model": model}} for model in models or ()]
    if len(variants) == 1:
        variants.insert(0, {"name": _UNCHANGED})
    ended = run_experiment(options, "matrix", {"variants": variants, "repeats": repeats})
    result = ended.experiment.result
    has_errors = any(variant["counts"]["errored"] for variant in result["variants"])
    code = NO_VERDICT if has_errors else PASSED
    report(options, ended.experiment, lambda: _say_matrix(ended.api, result), code)


def _say_matrix(api: Api, result: dict[str, Any]) -> None:
    variants = result["variants"]
    columns = [
        {row["name"]: row for row in api.each(f"suite-runs/{variant['suite_run']}/results")}
        for variant in variants
    ]
    rows = [[name, *(_cell(each.get(name)) for each in columns)] for name in columns[0]]
    rows = [row for row in rows if set(row[1:]) != {"passed"}]
    rows.sort(key=lambda row: len(set(row[1:])) == 1)
    if rows:
        say_table(["Case", *(variant["name"] for variant in variants)], rows[:_CASES_SHOWN])
        if len(rows) > _CASES_SHOWN:
            say(f"And {len(rows) - _CASES_SHOWN:,} more.")
    if passing := len(columns[0]) - len(rows):
        say(f"{count(passing, 'case')} passed on every variant.")
    say()
    header = ["Variant", "Cases passed", "Pass rate", "95% interval", "Cost", "Time per run"]
    say_table(header, [_summary(variant) for variant in variants])
    say()
    for variant, column in zip(variants, columns, strict=True):
        if errored := [row for row in column.values() if row["status"] == "errored"]:
            first = one_line(errored[0]["reason"], 300)
            warn(f"{count(len(errored), 'case')} errored on {variant['name']}. {first}")
    if (rated := result["rated_cases"]) is not None and rated < len(columns[0]):
        cases = f"{rated:,} of {count(len(columns[0]), 'case')}"
        say(f"Pass rates and times count only the {cases} with a verdict on every rated variant.")
    for difference in result["differences"]:
        say((difference["statement"], "bold" if difference["more_than_luck"] else "dim"))


def _cell(row: dict[str, Any] | None) -> str:
    if row is None:
        return "absent"
    is_mixed = 0 < row["passed"] < row["repeats"]
    return f"{row['status']} ({row['passed']} of {row['repeats']})" if is_mixed else row["status"]


def _summary(variant: dict[str, Any]) -> list[str]:
    counts, rate, cost = variant["counts"], variant["pass_rate"], variant["usage"]["cost"]
    return [
        variant["name"],
        f"{counts['passed']:,} of {counts['total']:,}",
        "unknown" if rate is None else f"{rate:.0%}",
        "unknown" if rate is None else "{:.0%} to {:.0%}".format(*variant["interval"]),
        "unknown" if cost is None else dollars(Decimal(cost)),
        "unknown" if rate is None else f"{variant['mean_ms']:,} ms",
    ]
