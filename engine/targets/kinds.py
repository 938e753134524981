"""Says what each kind of target can do. Read it through `Spec.target`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TargetKind:
    name: str
    uses_provider: bool
    """The Spec's provider and model answer, so a call has a price and other roles can use them."""
    runs_own_tools: bool
    """The target makes its own tool calls and reports them. It may have tools that the Spec does
    not list, and it has none of the built-in ones."""
    takes_stubs: bool
    """Stubs and the sandbox can answer in place of its tools."""
    streams: bool
    runs_in_users_process: bool
    """The target runs beside the client. It needs no URL for a tool, it serves only tests, and
    several revisions of it can be attached at once."""


MODEL = TargetKind(
    "model",
    uses_provider=True,
    runs_own_tools=False,
    takes_stubs=True,
    streams=True,
    runs_in_users_process=False,
)
HTTP = TargetKind(
    "http",
    uses_provider=False,
    runs_own_tools=True,
    takes_stubs=False,
    streams=True,
    runs_in_users_process=False,
)
JSON_HTTP = replace(HTTP, name="json_http", streams=False)
ATTACHED = TargetKind(
    "attached",
    uses_provider=False,
    runs_own_tools=True,
    takes_stubs=True,
    streams=False,
    runs_in_users_process=True,
)
