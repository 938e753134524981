"""Prints what a push or a pull changes."""

from collections import Counter
from typing import Any

from greenroom.cli.terminal import say
from greenroom.text import count

_SHOWN = 100


def say_changes(changes: list[dict[str, Any]]) -> str:
    """Print a line for each change, conflicts first, and return a summary."""
    for change in sorted(changes, key=lambda each: not each["conflict"])[:_SHOWN]:
        subject = "the draft" if change["name"] is None else f'"{change["name"]}"'
        renamed = f', was "{change["previous_name"]}"' if change["previous_name"] else ""
        fields = f" ({', '.join(change['fields'])})" if change["fields"] else ""
        conflict = f"  {change['conflict']}" if change["conflict"] else ""
        say((f"{change['action']:<9}", "bold"), subject, renamed, fields, (conflict, "red"))
    if len(changes) > _SHOWN:
        say(f"And {len(changes) - _SHOWN:,} more. --json lists them all.")
    draft = [f"the draft {each['action']}" for each in changes if each["name"] is None]
    cases = Counter(each["action"] for each in changes if each["name"] is not None)
    return ", ".join(draft + [f"{count(n, 'case')} {action}" for action, n in cases.items()])
