"""`greenroom attach` serves test runs with the user's agent, sandbox or checks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from greenroom.api import assistant_path
from greenroom.cli.agent import (
    CONCURRENCY,
    ChecksOption,
    ConcurrencyOption,
    RevisionOption,
    SandboxOption,
    local_code,
    serving,
)
from greenroom.cli.common import AssistantOption, JsonOption, assistant_slug, chosen_suite, connect
from greenroom.cli.progress import stop_on_signals
from greenroom.cli.terminal import note, say_json, warn
from greenroom.errors import UsageError
from greenroom.text import count

if TYPE_CHECKING:
    from greenroom.local_code import LocalCode


def command(
    reference: Annotated[str | None, typer.Argument(metavar="MODULE:OBJECT")] = None,
    sandbox: SandboxOption = None,
    checks: ChecksOption = None,
    assistant: AssistantOption = None,
    revision: RevisionOption = None,
    concurrency: ConcurrencyOption = CONCURRENCY,
    as_json: JsonOption = False,
) -> None:
    """Serve an assistant's tests with your agent, sandbox or checks, until you stop it."""
    suite = chosen_suite(None, assistant)
    slug = suite.assistant if suite else assistant_slug(assistant)
    api = connect()
    draft = api.get(f"{assistant_path(slug)}/draft")
    code = local_code(reference, sandbox, checks, revision, suite)
    if code is None:
        raise UsageError("Name an agent as MODULE:OBJECT, or give --sandbox or --checks.")
    for warning in dict.fromkeys(_mismatches(code, draft, has_file=suite is not None)):
        warn(warning)

    stop_on_signals()
    with serving(code, api, slug, concurrency, takes_unpinned=True) as attachment:
        with suppress(KeyboardInterrupt):
            note("Waiting for turns. Ctrl-C stops.")
            while not attachment.wait(0.5):
                pass
        if attachment.failure:
            raise attachment.failure
        note("Finishing the turns in hand. Ctrl-C again drops them.")
    note(f"Detached after {count(attachment.answered, 'turn')}.")
    if as_json:
        say_json({"assistant": slug, "revision": code.revision, "turns": attachment.answered})


def _mismatches(code: "LocalCode", draft: dict[str, Any], *, has_file: bool) -> Iterator[str]:
    """Say why the draft's runs would not come here, or would not be tied to this code."""
    options = " ".join(f"--{name} {code.labels[name]}" for name in code.parts.names)
    for name in code.parts.names:
        if name == "checks":
            wanted = {"attached": True, "revision": draft.get("checks_revision")}
            pin = f"Give it checks_revision: {code.revision}."
        else:
            wanted = draft.get(name) or {}
            pin = f"Give it {name}: {{attached: true, revision: {code.revision}}}."
        if has_file:
            pin = f"Run `greenroom push {options}`."
        if not wanted.get("attached"):
            yield f"The draft has no attached {name}, so its runs will not come here. {pin}"
        elif not wanted.get("revision"):
            yield f"The draft names no revision, so the gate cannot tell when code changes. {pin}"
        elif wanted["revision"] != code.revision:
            yield f"The draft is at {wanted['revision']}, so its runs will not come here. {pin}"
