"""`greenroom attach` plays test turns on an agent in the user's code."""

from contextlib import suppress
from typing import Annotated

import typer

from greenroom.api import assistant_path
from greenroom.cli.agent import CONCURRENCY, ConcurrencyOption, LocalAgent, RevisionOption
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, chosen_suite, connect
from greenroom.cli.progress import stop_on_signals
from greenroom.cli.terminal import note, say_json, warn
from greenroom.text import count


def command(
    reference: Annotated[str, typer.Argument(metavar="MODULE:OBJECT")],
    assistant: AssistantOption = None,
    revision: RevisionOption = None,
    concurrency: ConcurrencyOption = CONCURRENCY,
    as_json: JsonOption = False,
) -> None:
    """Play an assistant's test turns on an agent in your code, until you stop it."""
    suite = chosen_suite(None, assistant)
    slug = suite.assistant if suite else assistant_slug(assistant)
    api = connect()
    wanted = api.get(f"{assistant_path(slug)}/draft").get("agent") or {}
    agent = LocalAgent(reference, revision, suite)
    pin = (
        f"Run `greenroom push --agent {reference}`."
        if suite
        else f"Give it agent: {{attached: true, revision: {agent.revision}}}."
    )
    if not wanted.get("attached"):
        warn(f"The draft has no attached agent, so its runs will not come here. {pin}")
    elif not wanted.get("revision"):
        warn(f"The draft names no revision, so the gate cannot tell when code changes. {pin}")
    elif wanted["revision"] != agent.revision:
        warn(f"The draft is at {wanted['revision']}, so its runs will not come here. {pin}")

    stop_on_signals()
    with agent.attached(api, slug, concurrency, takes_unpinned=True) as attachment:
        with suppress(KeyboardInterrupt):
            note("Waiting for turns. Ctrl-C stops.")
            while not attachment.wait(0.5):
                pass
        if attachment.failure:
            raise attachment.failure
        note("Finishing the turns in hand. Ctrl-C again drops them.")
    note(f"Detached after {count(attachment.answered, 'turn')}.")
    if as_json:
        say_json({"assistant": slug, "revision": agent.revision, "turns": attachment.answered})
