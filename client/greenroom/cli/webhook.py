"""`greenroom webhook` manages the workspace's webhooks, and shows what became of deliveries."""

from itertools import islice
from typing import Annotated, Any, NoReturn
from uuid import UUID

import typer

from greenroom.cli.common import JsonOption, connect
from greenroom.cli.provider import from_variable
from greenroom.cli.terminal import say, say_json, say_table
from greenroom.errors import FAILED, PASSED, NoVerdict, UsageError
from greenroom.webhooks import Delivery, Webhook, Webhooks

command = typer.Typer(no_args_is_help=True, help="Send events to Slack or to your own receiver.")

IdArgument = Annotated[UUID, typer.Argument(metavar="ID", help="`webhook list` shows it.")]
UrlEnvOption = Annotated[
    str | None,
    typer.Option(metavar="VARIABLE", help="Read the URL from this variable, as for a secret one."),
]
EventOption = Annotated[
    list[str] | None,
    typer.Option("--event", metavar="EVENT", help="Such as suite_run.failed. Repeat it for more."),
]
FormatOption = Annotated[
    str | None,
    typer.Option("--format", metavar="standard|slack", help="A URL at Slack implies slack."),
]


@command.command()
def add(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="Where events go.")] = None,
    url_env: UrlEnvOption = None,
    events: EventOption = None,
    form: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a webhook, by default for all events, and print its secret."""
    if not (url := _url(url, url_env)):
        raise UsageError("Give a URL, or --url-env VARIABLE.")
    made = _webhooks().add(url, events or None, format=form)
    if as_json:
        say_json(made.data)
        return
    say(f"Added {made.id}: {_described(made)}.")
    if made.format == "standard":
        _say_secret(made)
    say(f"Next, run `greenroom webhook test {made.id}`.")


@command.command("list")
def list_all(as_json: JsonOption = False) -> None:
    """List the workspace's webhooks."""
    webhooks = list(_webhooks().list())
    if as_json:
        say_json([each.data for each in webhooks])
    elif not webhooks:
        say("There are no webhooks. Add one with `greenroom webhook add URL`.")
    else:
        rows = [
            [each.id, each.url, each.format, "on" if each.enabled else "off", ",".join(each.events)]
            for each in webhooks
        ]
        say_table(["Id", "URL", "Format", "State", "Events"], rows)


@command.command()
def change(
    id: IdArgument,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The new URL.")] = None,
    url_env: UrlEnvOption = None,
    events: EventOption = None,
    form: FormatOption = None,
    enabled: Annotated[bool | None, typer.Option("--on/--off", help="Switch it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Change a webhook. What you leave out stays."""
    given = {"url": _url(url, url_env), "events": events or None, "format": form}
    changes: dict[str, Any] = given | {"enabled": enabled}
    if not (changes := {name: value for name, value in changes.items() if value is not None}):
        raise UsageError("Say what to change, as with --event, --url or --off.")
    changed = _webhooks().change(str(id), **changes)
    if as_json:
        say_json(changed.data)
    else:
        say(f"Changed {changed.id}: {_described(changed)}.")


@command.command()
def test(id: IdArgument, as_json: JsonOption = False) -> None:
    """Send a test event, and exit with 1 if the first attempt fails."""
    _exit_with(_webhooks().test(str(id)), as_json)


@command.command()
def deliveries(
    id: IdArgument,
    status: Annotated[
        str | None, typer.Option(metavar="pending|delivered|failed", help="Only these.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show this many.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """List a webhook's deliveries, newest first."""
    found = list(islice(_webhooks().deliveries(str(id), status=status), limit))
    if as_json:
        say_json([each.data for each in found])
    elif not found:
        say(f"There are no {f'{status} ' if status else ''}deliveries.")
    else:
        rows = [
            [e.id, e.created_at[:19].replace("T", " "), e.type, e.status, e.attempts, e.error]
            for e in found
        ]
        say_table(["Id", "Recorded (UTC)", "Event", "Status", "Attempts", "Error"], rows)


@command.command()
def resend(
    id: Annotated[UUID, typer.Argument(metavar="DELIVERY", help="`webhook deliveries` shows it.")],
    as_json: JsonOption = False,
) -> None:
    """Send a delivery again, and exit with 1 if that attempt fails."""
    _exit_with(_webhooks().resend(str(id)), as_json)


@command.command("replace-secret")
def replace_secret(id: IdArgument, as_json: JsonOption = False) -> None:
    """Make a new signing secret. The old one signs too for 24 hours."""
    webhook = _webhooks().replace_secret(str(id))
    if as_json:
        say_json(webhook.data)
    else:
        _say_secret(webhook)


@command.command()
def remove(id: IdArgument) -> None:
    """Delete a webhook and its deliveries."""
    _webhooks().remove(str(id))
    say(f"Removed {id}.")


def _webhooks() -> Webhooks:
    return Webhooks(connect())


def _url(url: str | None, variable: str | None) -> str | None:
    if url and variable:
        raise UsageError("Give a URL or --url-env, and not both.")
    return from_variable(variable) if variable else url


def _described(webhook: Webhook) -> str:
    state = "" if webhook.enabled else ", switched off"
    return f"{', '.join(webhook.events)} to {webhook.url} ({webhook.format}{state})"


def _say_secret(webhook: Webhook) -> None:
    say(f"Signing secret, shown only this once: {webhook.secret}")


def _exit_with(delivery: Delivery, as_json: bool) -> NoReturn:
    is_delivered = delivery.status == "delivered"
    if as_json:
        say_json(delivery.data)
    elif is_delivered:
        say(("OK:", "green"), f" The receiver answered {delivery.response_status}.")
    elif delivery.error:
        more = " It will be tried again." if delivery.status == "pending" else ""
        say(("Failed:", "red"), " ", delivery.error, more)
    if not is_delivered and not delivery.error:
        raise NoVerdict("No attempt has ended yet, and it stays pending. Is a worker running?")
    raise typer.Exit(PASSED if is_delivered else FAILED)
