"""`greenroom coverage` lists the parts of a Spec that no case reached."""

from typing import Annotated

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, chosen_suite, connect
from greenroom.cli.differences import id_in
from greenroom.cli.terminal import note, say, say_json, say_table, warn
from greenroom.text import count


def command(
    suite_run: Annotated[
        str | None,
        typer.Argument(metavar="[SUITE_RUN]", help="Look only at this suite run, on its own Spec."),
    ] = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tools, guards, approvals, fields and documents that no case reached."""
    api = connect()
    if suite_run:
        subject = f"suite-runs/{id_in(suite_run)}"
    elif suite := chosen_suite(None, assistant):
        subject = _last_test_of_a_file(api, suite.assistant) or assistant_path(suite.assistant)
    else:
        subject = assistant_path(assistant_slug(assistant))
    coverage = api.get(f"{subject}/coverage")
    if as_json:
        say_json(coverage)
        return

    uncovered, reached = coverage["uncovered"], len(coverage["covered"])
    if coverage["suite_run"]:
        note((f"From suite run {coverage['suite_run']}.", "dim"))
    if uncovered:
        say_table(["Not reached", "Name"], [[part["kind"], part["name"]] for part in uncovered])
        say()
    if total := reached + len(uncovered):
        say(f"{count(coverage['cases'], 'case')} reached {reached:,} of {count(total, 'part')}.")
    else:
        say("The Spec has no tool, guard, approval, field or document to reach.")
    if coverage["not_run"]:
        warn(f"Not run yet, and so not counted: {count(coverage['not_run'], 'case')}.")
    if coverage["stale"]:
        warn(f"Counted from a run on another Spec: {count(coverage['stale'], 'case')}.")


def _last_test_of_a_file(api: Api, slug: str) -> str | None:
    """Find the last suite run of a file.

    `greenroom test` stores neither Spec nor cases, so coverage must come from that run.
    """
    for suite in api.each(f"{assistant_path(slug)}/suite-runs", page_size=20):
        if suite["status"] not in ("running", "cancelled"):
            return f"suite-runs/{suite['id']}" if suite["inline"] else None
    return None
