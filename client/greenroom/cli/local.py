"""Starts and ends the private server of `greenroom test --local`."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from greenroom.api import Api
from greenroom.cli.terminal import note, warn
from greenroom.errors import NoVerdict, UsageError
from greenroom.suite.loading import Suite

_PROGRAM = "greenroom-server"
_SECRET_PREFIX = "GREENROOM_LOCAL_SECRET_"
_PATIENCE_SECONDS = 10


def runnable_locally(suite: Suite | None, stored_options: Mapping[str, object]) -> Suite:
    """Refuse what needs stored data, since a private server starts empty."""
    if suite is None:
        raise UsageError("--local runs a suite file, and there is none. Run `greenroom init`.")
    for option, value in stored_options.items():
        if value:
            raise UsageError(f"{option} needs what a server has stored, and --local keeps nothing.")
    if suite.tests is None:
        raise UsageError(f"{suite.top.file.path} has no tests, and --local has no stored ones.")
    return suite


@contextmanager
def private_server(
    suite: Suite, *, has_agent: bool, model: str | None, variants: Sequence[Any] = ()
) -> Iterator[Api]:
    """Run a server for the length of the block. It also ends if this process is killed."""
    if suite.spec is None and not has_agent:
        raise UsageError(f"{suite.top.file.path} has no spec, and --local has no stored draft.")
    spec = suite.spec if isinstance(suite.spec, dict) else {}
    with subprocess.Popen(
        [_program(), "private"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        # The user's own `config` or `api` package must not replace the server's.
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        # Ctrl-C must not reach the server, which still has to cancel the run and report on it.
        start_new_session=True,
    ) as server:
        try:
            ready = _greet(server, _models(spec | ({"model": model} if model else {}), variants))
            plays_model = not (has_agent or spec.get("agent")) and any(
                not isinstance(case, dict) or "replies" not in case for case in suite.tests or []
            )
            if plays_model and (advice := ready["missing"].get(str(spec.get("provider")))):
                raise UsageError(advice)
            for advice in ready["missing"].values():
                warn(f"Cases that call a model may error. {advice}")
            for name, url in ready["providers"].items():
                note(("Note: ", "dim"), f"The provider {name} is {url.partition('?')[0]}.")
            api = Api(
                ready["url"],
                ready["api_key"],
                patience=_PATIENCE_SECONDS,
                notify=warn,
                is_private=True,
            )
            _store_secrets(api, [suite.spec, suite.tests, *variants])
            yield api
        finally:
            server.terminate()


def _program() -> str:
    beside_this_one = sysconfig.get_path("scripts")
    if found := shutil.which(_PROGRAM, path=beside_this_one) or shutil.which(_PROGRAM):
        return found
    raise UsageError(
        f"--local needs {_PROGRAM}, which is not installed. Install it with Python 3.11 or newer: "
        "`pip install PATH`, where PATH is a checkout of Greenroom's repository."
    )


def _greet(server: "subprocess.Popen[bytes]", models: dict[str, str]) -> Any:
    assert server.stdin and server.stdout
    with suppress(BrokenPipeError):
        server.stdin.write(json.dumps({"providers": models}).encode() + b"\n")
    try:
        ready = json.loads(server.stdout.readline())
    except ValueError:
        raise NoVerdict(
            f"{_PROGRAM} did not start. Install it from the same release as this command."
        ) from None
    if "error" in ready:
        raise UsageError(ready["error"])
    return ready


def _models(spec: dict[str, Any], variants: Sequence[Any]) -> dict[str, str]:
    """Map each provider of the Spec and its variants to the first model that it is used with."""
    models: dict[str, str] = {}
    for choice in (spec, *map(spec.get, ("judge", "simulator", "embeddings")), *variants):
        if isinstance(choice, dict) and choice.get("provider"):
            models.setdefault(str(choice["provider"]), str(choice.get("model") or ""))
    return models


def _store_secrets(api: Api, contents: Any) -> None:
    """Store the secrets that the suite sends, each for the first URL that it is sent to.

    Only variables with the prefix are read, so that a suite file cannot ask for any other.
    """
    for name, url in dict(reversed(list(_secrets_used(contents)))).items():
        if value := os.environ.get(_SECRET_PREFIX + name):
            api.post("secrets", {"name": name, "origin": url, "value": value})
        else:
            warn(f'Cases that send the secret "{name}" will error. Set {_SECRET_PREFIX}{name}.')


def _secrets_used(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        if isinstance(value.get("url"), str) and isinstance(value.get("headers"), dict):
            for header in value["headers"].values():
                if isinstance(header, dict) and "secret" in header:
                    yield str(header["secret"]), value["url"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _secrets_used(item)
