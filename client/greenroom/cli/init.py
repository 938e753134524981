"""`greenroom init` writes a first suite file."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from greenroom.api import server_url
from greenroom.cli.common import SUITE_FILE, FileArgument, JsonOption, connect, write_file
from greenroom.cli.terminal import say, say_json, warn
from greenroom.errors import GreenroomError, UsageError
from greenroom.suite.starter import starter

_PROVIDER, _MODEL = "main", "gpt-5.4-mini"
_ANTHROPIC_MODEL = "claude-haiku-5-5"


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
    has_server = any(map(os.environ.get, ("GREENROOM_URL", "GREENROOM_API_KEY")))
    providers, assistants = _workspace() if has_server else (None, [])
    if any(each["slug"] == slug for each in assistants):
        raise UsageError(
            f'There is an assistant "{slug}" already. Get its file with `greenroom pull '
            f"--assistant {slug}`, or name a new one with --assistant."
        )
    provider = provider or _provider(providers or [])
    if providers is not None and provider not in [each["name"] for each in providers]:
        warn(
            f'The workspace has no provider "{provider}" yet. '
            f"Add it with `greenroom provider add {provider} --preset SERVICE`."
        )
    if not has_server:
        model = model or _local_model(provider)
    model = model or _model(provider, providers or [], assistants)
    write_file(path, starter(server_url() if has_server else None, slug, provider, model).encode())
    if as_json:
        say_json({"file": str(path), "assistant": slug, "provider": provider, "model": model})
    else:
        say(f"Wrote {path}: the assistant {slug}, on {model} from the provider {provider}.")
        words = ["greenroom test", file, not has_server and "--local"]
        say(f"Next, run `{' '.join(str(word) for word in words if word)}`.")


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


def _local_model(provider: str) -> str:
    """Choose a model that `test --local` can reach with the variables that are set."""
    variable = os.environ.get
    has_openai = variable("OPENAI_API_KEY") or variable("OPENAI_BASE_URL")
    has_anthropic = any(variable(f"ANTHROPIC_{n}") for n in ("API_KEY", "AUTH_TOKEN", "BASE_URL"))
    if provider == "anthropic" or (provider == _PROVIDER and has_anthropic and not has_openai):
        return variable("ANTHROPIC_MODEL") or _ANTHROPIC_MODEL
    if provider not in (_PROVIDER, "openai"):
        warn(f"{_MODEL} is a guess. Name a model of {provider} with --model, or in the file.")
        return _MODEL
    return variable("OPENAI_MODEL") or _served_model() or _MODEL


def _served_model() -> str | None:
    """Ask the server at `OPENAI_BASE_URL` for a model, since it may have none of OpenAI's."""
    if not (url := os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")):
        return None
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    try:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        answer = httpx.get(f"{url}/models", headers=headers, timeout=5)
        listed = [str(each["id"]) for each in answer.json()["data"]]
        chat_models = [model for model in listed if "embed" not in model.lower()]
        return _MODEL if _MODEL in listed else chat_models[0]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError):
        warn("The server at OPENAI_BASE_URL listed no model. Check the model in the file.")
        return None
