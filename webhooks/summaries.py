"""Puts an event into words, as plain text."""

from collections.abc import Callable, Iterator
from typing import Any

from engine.verdicts.drops import BROAD_DROP, LABELS
from engine.wording import clip, counted, quote
from webhooks.events import TEST_EVENT

Data = dict[str, Any]

# So many names of this length in every group fit one Slack message.
_NAMED_IN_A_GROUP, _NAME_LENGTH = 6, 70


def summary(kind: str, data: Data) -> list[str]:
    """Return a headline and the lines under it. Of users' text, the headline has only a slug."""
    return [line for line in _WRITERS[kind](data) if line]


def _suite_run(data: Data) -> Iterator[str]:
    ended = "was cancelled" if data["status"] == "cancelled" else data["status"]
    if (diagnosis := data["diagnosis"]) and (diagnosis["dropped"] or diagnosis["broad_drop"]):
        ended = "confirmed a drop"
    yield f"A {'scheduled' if data['schedule'] else 'suite'} run of {data['assistant']} {ended}"
    counts, number = data["counts"], data["version"]["number"]
    outcomes = ("passed", "failed", "errored", "cancelled")
    told = ", ".join(f"{counts[name]:,} {name}" for name in outcomes if counts[name])
    subject = f"Version {number}" if number else "An inline Spec" if data["inline"] else "The draft"
    yield told and f"{subject}, {counted(counts['total'], 'case')}: {told}."
    yield from _diagnosis(diagnosis) if diagnosis else _cases(data)
    yield data["author"] and f"Started by {data['author']}."


def _diagnosis(diagnosis: Data) -> Iterator[str]:
    for group, label in LABELS.items():
        names = [quote(clip(name, _NAME_LENGTH)) for name in diagnosis[group][:_NAMED_IN_A_GROUP]]
        if (more := diagnosis["counts"][group] - len(names)) > 0:
            names.append(f"and {more:,} more")
        yield f"• {label}: {', '.join(names)}" if names else ""
    yield BROAD_DROP if diagnosis["broad_drop"] else ""
    yield diagnosis["error"]


def _cases(data: Data) -> Iterator[str]:
    counts = data["counts"]
    yield data["reason"]
    for case in data["cases"]:
        yield f"• {quote(case['name'])}: {(case['verdict'] or case['status']).replace('_', ' ')}"
    if (more := counts["failed"] + counts["errored"] - len(data["cases"])) > 0:
        yield f"…and {more:,} more."


def _version(data: Data) -> Iterator[str]:
    deed = "restored" if data["restored"] else "published"
    yield f"Version {data['version']['number']} of {data['assistant']} was {deed}"
    replaced = f" It replaces version {data['replaced']}." if data["replaced"] else ""
    yield f"{deed.capitalize()} by {data['author']}.{replaced}"
    yield data["note"]


def _approval(data: Data) -> Iterator[str]:
    yield f"A turn of {data['assistant']} waits for approval"
    yield f"It asks to call the tool {quote(data['tool'])}."


def _wallet(data: Data) -> Iterator[str]:
    yield "The wallet cannot pay for more runs"
    yield f"It holds {data['balance']} USD. Add credit, or tests and production calls are refused."


def _test(data: Data) -> Iterator[str]:
    yield "This is a test from Greenroom"
    yield f"Sent by {data['author']}."


_WRITERS: dict[str, Callable[[Data], Iterator[str]]] = {
    "suite_run.finished": _suite_run,
    "suite_run.failed": _suite_run,
    "version.published": _version,
    "approval.waiting": _approval,
    "wallet.empty": _wallet,
    TEST_EVENT: _test,
}
