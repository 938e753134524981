"""`greenroom runs` searches runs, and prints the ids that `save-test` takes."""

from typing import Annotated, Any

import typer

from greenroom.cli.common import JsonOption, connect
from greenroom.cli.terminal import note, say, say_json, say_table
from greenroom.text import count, one_line

_SHOWN_CHARACTERS = 70


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def command(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="A phrase that the user, assistant or a tool said."),
    ] = None,
    assistant: Annotated[str | None, _option("SLUG", "By default, every assistant.")] = None,
    tool: Annotated[str | None, _option("NAME", "Only runs that called this tool.")] = None,
    source: Annotated[str | None, _option("KIND", "test, api, bench or trace.")] = None,
    status: Annotated[str | None, _option("WORD", "Such as failed or unchecked.")] = None,
    ending: Annotated[str | None, _option("WORD", "Such as step_limit or no_reply.")] = None,
    failed_evaluation: Annotated[
        str | None, _option("NAME", "Only runs in which this check failed, or `any`.")
    ] = None,
    since: Annotated[
        str | None, _option("TIME", "Such as 2h, yesterday or 2026-03-01 14:00. UTC by default.")
    ] = None,
    until: Annotated[str | None, _option("TIME", "As --since. It includes a named day.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Stop after N runs.")] = 20,
    ids: Annotated[bool, typer.Option("--ids", help="Print only the ids, one to a line.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Search runs by text, tool, outcome and time, newest first."""
    query = {
        "text": " ".join(text or ()).strip() or None,
        "assistant": assistant,
        "tool": tool,
        "source": source,
        "status": status,
        "ending": ending,
        "failed_evaluation": failed_evaluation,
        "since": since,
        "until": until,
    }
    found, may_be_more = _search(query, limit)
    if as_json:
        say_json(found)
    elif ids:
        for run in found:
            say(run["id"])
    elif found:
        say_table(("Run", "Started (UTC)", "Assistant", "Source", "Status", "Reply"), _rows(found))
    if not found:
        note("No run matches.")
    elif may_be_more:
        note(f"Stopped after {count(limit, 'run')}. Older ones may match too: raise --limit.")


def _search(query: dict[str, Any], limit: int) -> tuple[list[Any], bool]:
    """Return at most `limit` runs that match, and whether there may be more."""
    found: list[Any] = []
    is_slow = False
    for page in connect().pages("runs", page_size=min(limit, 1000), **query):
        found += page["results"]
        if len(found) >= limit:
            return found[:limit], len(found) > limit or bool(page["next"])
        if page.get("stopped_early") and not is_slow:
            is_slow = True
            note("Still searching older runs. --since or --assistant makes that quicker.")
    return found, False


def _status(run: Any) -> str:
    """A trace that nothing checked has only ended, or not even that, so it is not called passed."""
    is_unchecked = run["source"] == "trace" and run["status"] == "passed" and run["checks_nothing"]
    return "unchecked" if is_unchecked else str(run["status"])


def _rows(runs: list[Any]) -> list[tuple[str, ...]]:
    return [
        (
            run["id"],
            run["created_at"][:16].replace("T", " "),
            run["assistant"],
            run["source"],
            _status(run),
            one_line(run["output"] or run["reason"], _SHOWN_CHARACTERS),
        )
        for run in runs
    ]
