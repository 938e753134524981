"""`greenroom compare` shows what changed between two suite runs."""

from itertools import islice
from typing import Annotated, Any

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, connect
from greenroom.cli.differences import id_in, say_conversations, say_spec_diff
from greenroom.cli.terminal import Style, say, say_json, say_table
from greenroom.errors import ApiError, UsageError
from greenroom.text import count, one_line

_CASES_SHOWN = 50
_CONVERSATIONS_SHOWN = 5
_STYLES: dict[str, Style] = {"regressed": "red", "improved": "green"}


def command(
    suite_runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[[BEFORE] AFTER]",
            help="Ids or addresses. By default, the last suite run and an earlier one like it.",
        ),
    ] = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two suite runs."""
    ids = [id_in(given) for given in suite_runs or ()]
    if len(ids) > 2:
        raise UsageError("Name two suite runs at most.")
    api = connect()
    after = ids.pop() if ids else _last_ended(api, assistant_slug(assistant))
    comparison = api.get(f"suite-runs/{after}/compare", **{"with": ids[0]} if ids else {})
    if as_json:
        say_json(comparison)
        return

    say_spec_diff(comparison["spec_diff"])
    for side, change in (("before", "added"), ("after", "removed")):
        if comparison[side].get("partial"):
            _call_left_out(comparison, change, f"not_in_the_run_{side}")
    changed = [case for case in comparison["cases"] if case["change"] != "same"]
    for place, case in enumerate(changed[:_CASES_SHOWN]):
        _say_case(case)
        if case["change"] == "regressed" and place < _CONVERSATIONS_SHOWN:
            _say_runs(api, case["before"]["run"], case["after"]["run"])
        say()
    if len(changed) > _CASES_SHOWN:
        say(f"And {len(changed) - _CASES_SHOWN:,} more. --json lists them all.\n")
    _say_means(comparison["before"]["per_run"], comparison["after"]["per_run"])
    counts = [f"{n:,} {kind.replace('_', ' ')}" for kind, n in comparison["counts"].items() if n]
    say(f"\nOf {count(len(comparison['cases']), 'case')}: {', '.join(counts)}.")


def _call_left_out(comparison: dict[str, Any], change: str, name: str) -> None:
    """Label the cases that a partial run did not play as left out, rather than as added
    or removed.
    """
    comparison["counts"][name] = comparison["counts"].pop(change)
    for case in comparison["cases"]:
        if case["change"] == change:
            case["change"] = name


def _last_ended(api: Api, slug: str) -> str:
    suites = api.each(f"{assistant_path(slug)}/suite-runs", page_size=20)
    for suite in islice((s for s in suites if s["status"] not in ("running", "cancelled")), 1):
        return str(suite["id"])
    raise UsageError(f"No suite run of {slug} has ended yet. Run `greenroom test` first.")


def _say_case(case: dict[str, Any]) -> None:
    change = case["change"]
    sides = " → ".join(_standing(case[side]) for side in ("before", "after") if case[side])
    label = (change.replace("_", " ").upper(), _STYLES.get(change, "yellow"))
    say(label, " ", (one_line(case["name"]), "bold"), f": {sides}")
    if case["after"] and case["after"]["reason"]:
        say("  ", one_line(case["after"]["reason"], 1000))
    if case["verdict"]:
        say(f"  Run again on both versions, it came out {case['verdict'].replace('_', ' ')}.")
    elif change == "regressed" and not case["confirmed"]:
        say(("  This may be luck. `greenroom test --against published` can tell.", "dim"))


def _standing(side: dict[str, Any]) -> str:
    repeats = f" ({side['passed']} of {side['runs']})" if side["runs"] > 1 else ""
    return f"{side['status']}{repeats}"


def _say_runs(api: Api, before: str, after: str) -> None:
    try:
        say_conversations(api.get(f"runs/{after}/diff", **{"with": before}))
    except ApiError as error:
        if error.code != "no_log":
            raise
        say((f"  {error}", "dim"))


def _say_means(before: dict[str, Any], after: dict[str, Any]) -> None:
    rows = []
    for name, label, form in (
        ("cost", "Cost", "${:,.6f}"),
        ("latency_ms", "Latency", "{:,.0f} ms"),
        ("tokens", "Tokens", "{:,.0f}"),
    ):
        old, new = (None if side[name] is None else float(side[name]) for side in (before, after))
        shown = ["unknown" if mean is None else form.format(mean) for mean in (old, new)]
        rows.append([label, *shown, f"{new / old - 1:+.0%}" if old and new is not None else ""])
    say_table(["Per run", "Before", "After", "Change"], rows)
