"""`greenroom provider` adds, lists, tests and removes the workspace's providers."""

import os
from typing import Annotated, Any
from urllib.parse import quote

import typer

from greenroom.api import Api
from greenroom.cli.common import JsonOption, connect
from greenroom.cli.terminal import note, say, say_json, say_table
from greenroom.errors import FAILED, PASSED, ApiError, UsageError

command = typer.Typer(no_args_is_help=True, help="Connect the servers that run your models.")

_MODELS_SHOWN = 50

NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="A Spec chooses the provider by this name.")
]


@command.command()
def add(
    name: NameArgument,
    preset: Annotated[
        str | None,
        typer.Option(metavar="SERVICE", help="See `provider presets`. By default, NAME."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address, which usually ends in /v1.")
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(metavar="chat|responses|messages", help="By default, the service's own."),
    ] = None,
    key_env: Annotated[
        str | None,
        typer.Option(metavar="VARIABLE", help="Read the key from this environment variable."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=TEXT", help="Send this header. All members can read it."),
    ] = None,
    header_env: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=VARIABLE", help="Send this variable, stored as a secret."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL=INPUT,OUTPUT", help="USD per million tokens."),
    ] = None,
    max_concurrency: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs in flight on this provider.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Change these settings of a stored provider.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a provider, with a key from the environment."""
    given = {
        "base_url": base_url,
        "protocol": protocol,
        "api_key": key_env and from_variable(key_env),
        "headers": _pairs("--header", header),
        "prices": {model: _price(text) for model, text in _pairs("--price", price).items()},
        "max_concurrency": max_concurrency,
    }
    body: dict[str, Any] = {field: value for field, value in given.items() if value}
    secrets = {field: from_variable(v) for field, v in _pairs("--header-env", header_env).items()}
    api = connect()
    stored = _stored(api, name)
    if stored and not update:
        raise UsageError(f'There is a provider "{name}" already. Change it with --update.')
    if update and not stored:
        raise UsageError(f'There is no provider "{name}" to update.')
    if preset or not (base_url or stored):
        body = _with_preset(api, preset or name, body)
    for field in ("headers", "prices"):
        body[field] = stored.get(field, {}) | body.get(field, {})
    for field, value in secrets.items():
        url = body.get("base_url") or stored["base_url"]
        body["headers"][field] = {"secret": _store_secret(api, f"{name}.{field}", url, value)}
    if stored:
        saved = api.call("PATCH", _path(name), json=body)
    else:
        saved = api.post("providers", body | {"name": name})
    if as_json:
        say_json(saved)
        return
    key = "with a key" if saved["has_api_key"] else "with no key"
    done = "Changed" if stored else "Added"
    say(f"{done} {name}: {saved['protocol']} at {saved['base_url']}, {key}.")
    say(f"Next, run `greenroom provider test {name}`.")


@command.command("list")
def list_all(as_json: JsonOption = False) -> None:
    """List the workspace's providers."""
    providers = sorted(connect().each("providers"), key=lambda each: each["name"])
    if as_json:
        say_json(providers)
    elif not providers:
        say("There are no providers. Add one with `greenroom provider add NAME`.")
    else:
        rows = [
            [
                each["name"],
                each["protocol"],
                "a scripted stand-in" if each["stand_in"] else each["base_url"],
                "stored" if each["has_api_key"] else "none",
            ]
            for each in providers
        ]
        say_table(["Name", "Protocol", "Base URL", "Key"], rows)


@command.command()
def presets(as_json: JsonOption = False) -> None:
    """List the services that --preset knows."""
    known = connect().get("provider-presets")["results"]
    if as_json:
        say_json(known)
    else:
        fields = ("name", "protocol", "base_url", "key_variable")
        rows = [[each[field] or "" for field in fields] for each in known]
        say_table(["Preset", "Protocol", "Base URL", "Key from"], rows)


@command.command()
def test(
    name: NameArgument,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Send this model one short, paid message."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Test the connection, and exit with 1 if it fails."""
    result = connect().post(f"{_path(name)}/test", {"model": model})
    if as_json:
        say_json(result)
    else:
        say(("OK:", "green") if result["ok"] else ("Failed:", "red"), " ", result["message"])
        for listed in result["models"][:_MODELS_SHOWN]:
            say("  ", listed)
        if len(result["models"]) > _MODELS_SHOWN:
            say("--json lists the rest.")
    raise typer.Exit(PASSED if result["ok"] else FAILED)


@command.command()
def remove(name: NameArgument) -> None:
    """Delete a provider and its key. The assistants that use it stop working."""
    connect().call("DELETE", _path(name))
    say(f"Removed {name}.")


def _path(name: str) -> str:
    return f"providers/{quote(name, safe='')}"


def _stored(api: Api, name: str) -> dict[str, Any]:
    return next((each for each in api.each("providers") if each["name"] == name), {})


def _with_preset(api: Api, name: str, body: dict[str, Any]) -> dict[str, Any]:
    known = {each["name"]: each for each in api.get("provider-presets")["results"]}
    if not (preset := known.get(name.lower())):
        raise UsageError(
            f'"{name}" is not a preset. Give --base-url, or --preset with one of: '
            f"{', '.join(known)}."
        )
    if preset["needs_base_url"] and "base_url" not in body:
        raise UsageError(f"{preset['label']} needs --base-url, as in {preset['base_url']}.")
    variable = preset["key_variable"]
    if "api_key" not in body and variable and (preset["needs_key"] or os.environ.get(variable)):
        body = body | {
            "api_key": from_variable(variable, " Set it, or name another with --key-env.")
        }
        note(("Note: ", "dim"), f"The key is read from {variable}.")
    return {"base_url": preset["base_url"], "protocol": preset["protocol"]} | body


def from_variable(name: str, advice: str = "") -> str:
    if value := os.environ.get(name, "").strip():
        return value
    if name.isidentifier() and name.isupper():
        raise UsageError(f"The variable {name} is not set.{advice}")
    # This may be the key itself, given by mistake, so it is not printed.
    raise UsageError("No such variable is set. Give a variable's name, and not its value.")


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise UsageError(f"{option} takes a name, an equals sign and a value.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _price(text: str) -> dict[str, str]:
    if len(amounts := text.split(",")) != 2:
        raise UsageError("--price takes two amounts, as in llama3.2=0.10,0.40.")
    return {"input": amounts[0].strip(), "output": amounts[1].strip()}


def _store_secret(api: Api, name: str, url: str, value: str) -> str:
    secret = {"name": name, "origin": url, "value": value}
    try:
        api.post("secrets", secret)
    except ApiError as error:
        if error.code != "unique":
            raise
        api.call("PATCH", f"secrets/{quote(name, safe='')}", json=secret)
    return name
