"""Prints how a suite run stands against the published version."""

from typing import Any

from greenroom.cli.terminal import say

_NAMES_SHOWN = 20


def say_verdict(verdict: dict[str, Any]) -> None:
    for kind, names in verdict.items():
        if names and isinstance(names, list):
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
            label = kind.replace("_", " ").capitalize()
            say((f"{label}: ", "bold"), ", ".join(map(str, names[:_NAMES_SHOWN])), more)
