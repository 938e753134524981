"""`greenroom rules` marks the rules of a prompt by whether a case protects them."""

from collections import Counter
from typing import Annotated, Any

import typer

from greenroom.cli.experiments.options import Options, with_options
from greenroom.cli.experiments.running import report, run_experiment
from greenroom.cli.terminal import Style, say, warn
from greenroom.errors import FAILED, NO_VERDICT, PASSED
from greenroom.text import count, one_line

_OUTCOMES: dict[str, tuple[Style, str]] = {
    "protected": ("green", ""),
    "unchecked": ("red", "Without the rule a run broke it, and every check passed. Add a check."),
    "unexercised": ("yellow", "No run broke it. Add a case, or delete the rule."),
    "undecided": ("dim", "The runs gave too little evidence, or another rule says the same."),
}
_MARGIN = max(map(len, _OUTCOMES)) + 2
_NAMES_SHOWN = 3


@with_options
def command(
    options: Options,
    fail_under: Annotated[
        float,
        typer.Option(min=0, max=100, metavar="PERCENT", help="Exit with 1 if less is protected."),
    ] = 0,
) -> None:
    """Find the rules of the prompt that could be deleted with no case failing."""
    experiment = run_experiment(options, "rules", {}).experiment
    outcomes = Counter(rule["outcome"] for rule in experiment.result["rules"])
    at_best = outcomes["protected"] + outcomes["undecided"]
    if 100 * at_best < fail_under * outcomes.total():
        code = FAILED
    else:
        code = NO_VERDICT if outcomes["undecided"] else PASSED
    report(options, experiment, lambda: _say_rules(experiment.result, outcomes), code)


def _say_rules(result: dict[str, Any], outcomes: Counter[str]) -> None:
    for rule in result["rules"]:
        label = rule["outcome"]
        for line in rule["text"].split("\n"):
            say((label.ljust(_MARGIN), _OUTCOMES[rule["outcome"]][0]), line)
            label = ""
        if rule["outcome"] == "protected":
            say(" " * _MARGIN, (f"  by {_names(rule['cases'])}", "dim"))
        elif rule["cases"]:
            where = f"  broken in {_names(rule['cases'])}, as in run {rule['run']}"
            say(" " * _MARGIN, (where, "dim"))
    say()
    if cases := result["failing_cases"]:
        warn(f"These fail with the whole prompt, so they protect nothing: {_names(cases)}.")
    if cases := result["errored_cases"]:
        warn(f"These errored, so no rule is called unexercised: {_names(cases)}.")
    say((f"Protected: {outcomes['protected']:,} of {count(outcomes.total(), 'rule')}.", "bold"))
    for outcome, (style, meaning) in _OUTCOMES.items():
        if meaning and outcomes[outcome]:
            say((f"{outcome.capitalize()}: {outcomes[outcome]:,}.", style), f" {meaning}")


def _names(cases: list[str]) -> str:
    shown = ", ".join(f'"{one_line(name)}"' for name in cases[:_NAMES_SHOWN])
    more = len(cases) - _NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
