"""`greenroom init` writes a first suite file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import server_url
from greenroom.cli.common import SUITE_FILE, FileArgument, JsonOption, connect, write_file
from greenroom.cli.terminal import say, say_json, warn
from greenroom.errors import GreenroomError, UsageError
from greenroom.suite.starter import starter

_PROVIDER, _MODEL = "main", "gpt-5.4-mini"


def command(
    file: FileArgument = None,
    assistant: Annotated[
        str | None,
        typer.Option(metavar="SLUG", help="The new assistant. By default, the folder's name."),
    ] = None,
    provider: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, one of the workspace's.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default, one that the provider is used with."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a short suite file to start from."""
    path = file or SUITE_FILE
    if path.exists():
        raise UsageError(f"{path} exists already.")
    slug = assistant or _slug_of(path)
    providers, assistants = _workspace()
    if any(each["slug"] == slug for each in assistants):
        raise UsageError(
            f'There is an assistant "{slug}" already. Get its file with `greenroom pull '
            f"--assistant {slug}`, or name a new one with --assistant."
        )
    provider = provider or _provider(providers or [])
    if providers is not None and provider not in [each["name"] for each in providers]:
        warn(f'The workspace has no provider "{provider}" yet. Add it in the dashboard.')
    model = model or _model(provider, providers or [], assistants)
    write_file(path, starter(server_url(), slug, provider, model).encode())
    if as_json:
        say_json({"file": str(path), "assistant": slug, "provider": provider, "model": model})
    else:
        say(f"Wrote {path}: the assistant {slug}, on {model} from the provider {provider}.")
        say(f"Next, run `greenroom test{f' {file}' if file else ''}`.")


def _slug_of(path: Path) -> str:
    words = re.findall("[a-z0-9]+", path.resolve().parent.name.lower())
    return "-".join(words)[:64] or "assistant"


def _workspace() -> tuple[list[Any] | None, list[Any]]:
    """Fetch the workspace's providers and assistants. A file can be written without them."""
    try:
        api = connect()
        providers, assistants = list(api.each("providers")), []
    except GreenroomError as error:
        warn(f"The provider and the model were not checked. {error}")
        return None, []
    with suppress(GreenroomError):  # A key with only the scope "admin" lists no assistants.
        assistants = list(api.each("assistants"))
    return providers, assistants


def _provider(providers: list[Any]) -> str:
    real_first = sorted(providers, key=lambda each: each["stand_in"])
    return str(real_first[0]["name"]) if providers else _PROVIDER


def _model(provider: str, providers: list[Any], assistants: list[Any]) -> str:
    drafts = [each["draft"] for each in assistants]
    used = [draft.get("model") for draft in drafts if draft.get("provider") == provider]
    priced = [model for each in providers if each["name"] == provider for model in each["prices"]]
    return str(next(filter(None, used + priced), _MODEL))
