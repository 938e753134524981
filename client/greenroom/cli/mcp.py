"""`greenroom mcp` lists an MCP server's tools, pins them, and checks the pinned ones."""

from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.api import Api, assistant_path
from greenroom.cli.common import (
    AssistantOption,
    JsonOption,
    assistant_slug,
    chosen_suite,
    connect,
)
from greenroom.cli.terminal import say, say_json, say_table, warn
from greenroom.errors import NO_VERDICT, UsageError
from greenroom.suite.files import write_together
from greenroom.suite.sending import send_creating
from greenroom.text import count
from greenroom.yaml_text.editing import edited

command = typer.Typer(help="List, pin and check the tools of MCP servers.", no_args_is_help=True)

UrlArgument = Annotated[str, typer.Argument(metavar="URL", help="The MCP server's endpoint.")]
HeaderOption = Annotated[
    list[str] | None,
    typer.Option("--header", metavar="NAME=TEXT", help="Send this header. It is pinned as text."),
]
SecretOption = Annotated[
    list[str] | None,
    typer.Option("--secret-header", metavar="NAME=SECRET", help="Send a workspace's secret."),
]
FileOption = Annotated[
    Path | None,
    typer.Option("--file", metavar="FILE", help="The suite file. By default, greenroom.yaml."),
]


@command.command("list")
def list_tools(
    url: UrlArgument,
    header: HeaderOption = None,
    secret_header: SecretOption = None,
    file: FileOption = None,
    assistant: AssistantOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the server's tools, and say which are pinned or have changed."""
    spec = _SpecTools(connect(), file, assistant)
    listed = spec.listed(url, _headers(header, secret_header))
    if as_json:
        say_json(listed)
        return
    states = {each["id"]: "pinned" for each in spec.tools}
    states |= {each["id"]: "changed" for each in listed["changes"]}
    rows = [
        [t["mcp"]["name"], t["id"], states.get(t["id"], ""), t.get("description", "")[:80]]
        for t in listed["tools"]
    ]
    say_table(["Name", "Id", "State", "Description"], rows)
    for change in listed["changes"]:
        warn(change["message"])


@command.command("pin")
def pin(
    url: UrlArgument,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="The tools to pin.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Pin every tool of the server.")] = False,
    header: HeaderOption = None,
    secret_header: SecretOption = None,
    file: FileOption = None,
    assistant: AssistantOption = None,
) -> None:
    """Copy definitions into the suite file's Spec or, if there is none, into the draft."""
    if every == bool(names):
        raise UsageError("Name the tools to pin, or give --all.")
    spec = _SpecTools(connect(), file, assistant)
    offered = spec.listed(url, _headers(header, secret_header))["tools"]
    known = {tool["id"]: tool for tool in offered} | {tool["mcp"]["name"]: tool for tool in offered}
    if unknown := [name for name in names or () if name not in known]:
        raise UsageError(f"The server offers no {', '.join(unknown)}. See `greenroom mcp list`.")
    chosen = {tool["id"]: tool for tool in ([known[name] for name in names] if names else offered)}
    say(f"Pinned {count(len(chosen), 'tool')} in {spec.pin(chosen)}.")


@command.command("check")
def check(
    file: FileOption = None, assistant: AssistantOption = None, as_json: JsonOption = False
) -> None:
    """Exit with 1 if a pinned tool differs from its server's definition."""
    found = _SpecTools(connect(), file, assistant).post("mcp-tools/check", {})
    if as_json:
        say_json(found)
    else:
        for change in found["changes"]:
            say(change["message"])
        for server in found["unreachable"]:
            warn(f"{server['url']} was not checked. {server['message']}")
        say(f"Checked {count(found['checked'], 'pinned tool')}: {len(found['changes'])} changed.")
    if found["changes"] or found["unreachable"]:
        raise typer.Exit(1 if found["changes"] else NO_VERDICT)


class _SpecTools:
    """Reads and writes the tools of the suite file's Spec or, if there is none, of the draft."""

    def __init__(self, api: Api, file: Path | None, assistant: str | None) -> None:
        suite = chosen_suite(file, assistant)
        self._api, self._suite = api, suite if suite and suite.spec is not None else None
        self._path = assistant_path(suite.assistant if suite else assistant_slug(assistant))
        if self._suite:
            self._spec = self._suite.spec or {}
        else:
            draft = api.send("GET", f"{self._path}/draft")
            self._spec, self._etag = draft.json(), draft.headers["ETag"]
        self._written: list[dict[str, Any]] = self._spec.get("tools") or []

    @property
    def tools(self) -> list[dict[str, Any]]:
        return [tool for tool in self._written if "id" in tool and tool.get("mcp")]

    def post(self, route: str, body: dict[str, Any]) -> Any:
        if suite := self._suite:
            send_creating(self._api, suite, lambda: self._api.get(self._path))
        return self._api.post(f"{self._path}/{route}", body | {"tools": self._written})

    def listed(self, url: str, headers: dict[str, Any]) -> Any:
        """List a server's tools. Without `headers`, send those that its pinned tools have."""
        sources = (tool["mcp"] for tool in self.tools if isinstance(tool["mcp"], dict))
        pinned = next((each for each in sources if each.get("url") == url), {})
        listed = self.post(
            "mcp-tools", {"url": url, "headers": headers or pinned.get("headers", {})}
        )
        for each in listed["skipped"]:
            warn(f"{each['name']} cannot be pinned. {each['reason']}")
        return listed

    def pin(self, chosen: dict[str, dict[str, Any]]) -> str:
        """Replace or add the tools by their ids, and say where they were written."""
        new = dict(chosen)
        tools = [*(new.pop(each.get("id", ""), each) for each in self._written), *new.values()]
        if self._suite is None:
            spec, headers = self._spec | {"tools": tools}, {"If-Match": self._etag}
            self._api.call("PUT", f"{self._path}/draft", json=spec, headers=headers)
            return "the draft"
        file, written = self._suite.top.file, self._suite.top.root.value
        wanted = written | {"spec": written["spec"] | {"tools": tools}}
        if (text := edited(file.text, wanted)) is None:
            raise UsageError(
                f"{file.path} cannot be edited in place. Copy the tools into it from "
                "`greenroom mcp list --json`."
            )
        write_together([(file, text)])
        return str(file.path)


def _headers(texts: list[str] | None, secrets: list[str] | None) -> dict[str, Any]:
    headers: dict[str, Any] = {}
    for option, given in (("--header", texts), ("--secret-header", secrets)):
        for name, equals, value in (each.partition("=") for each in given or ()):
            if not equals:
                raise UsageError(f"{option} takes a header's name, then =, then its value.")
            headers[name.strip()] = value if option == "--header" else {"secret": value}
    return headers
