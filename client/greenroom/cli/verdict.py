"""Prints how a suite run compares with the published version."""

from typing import Any

from greenroom.cli.terminal import Style, say
from greenroom.text import count

_CASES_SHOWN = 50


def say_verdict(verdict: dict[str, Any]) -> None:
    cases, new = verdict["cases"], set(verdict["new_failing"])
    if not cases:
        return
    extra = count(verdict["extra_runs"], "extra run")
    say((f"Against version {verdict['against']}, after {extra}:", "bold"))
    for case in cases[:_CASES_SHOWN]:
        kind = "never passed" if case["name"] in new else case["verdict"].replace("_", " ")
        style: Style = "red" if case["blocks"] and kind != "undecided" else "yellow"
        say((kind.upper(), style), " ", (case["name"], "bold"))
        say("  ", case["reason"])
        runs = [case[side]["run"] for side in ("reference", "candidate")]
        if kind == "regressed" and all(runs):
            say((f"  Side by side: greenroom baseline diff {' '.join(runs)}", "dim"))
    if len(cases) > _CASES_SHOWN:
        say(f"And {len(cases) - _CASES_SHOWN:,} more. --json lists them all.")
    if any(case["verdict"] == "regressed" and case["name"] not in new for case in cases):
        say(f"To find the edit that did it, run greenroom blame --against {verdict['against']}")
    say()
