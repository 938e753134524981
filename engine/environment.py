"""Defines what a run may call. The server binds each run's environment to its workspace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, Protocol

from engine.messages import AssistantMessage, Message, ToolDefinition
from engine.schema.answers import AttachedPart

if TYPE_CHECKING:
    from engine.outbound import Outbound
    from engine.pacing.pacer import Pacer

ProtocolName = Literal["chat", "responses", "messages"]


@dataclass(frozen=True)
class Price:
    """A model's price in USD per million tokens."""

    input: Decimal
    output: Decimal


@dataclass(frozen=True)
class Endpoint:
    """Says where a model's server is, and how to call it."""

    name: str
    base_url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_retries: int = 2
    timeout_seconds: float = 120
    prices: Mapping[str, Price] = field(default_factory=dict)
    # A stand-in's script answers in place of a server.
    script: Callable[[Sequence[Message], Sequence[ToolDefinition]], AssistantMessage] | None = None
    protocol: ProtocolName = "chat"
    # An agent's endpoint has no pacer, so a 429 is waited out only if this is set.
    backs_off: bool = False


class RunEnvironment(Protocol):
    """A run's providers, secrets and uploads.

    A look-up that fails raises `RunError`, in words that a user can act on.
    """

    @property
    def outbound(self) -> "Outbound": ...

    @property
    def confidential(self) -> Sequence[str]:
        """List the values of keys and secrets, which are blanked in whatever a server sends."""

    def endpoint(self, provider: str) -> Endpoint: ...

    def secret(self, name: str, url: str) -> str:
        """Return a secret's value, if it was saved for this URL's origin."""

    async def upload(self, file_uri: str) -> tuple[bytes, str]:
        """Return an upload's bytes and MIME type."""

    async def before_call(self, endpoint: Endpoint) -> None:
        """Wait until the limits that users set allow one more request."""

    async def after_failure(self, endpoint: Endpoint, status: int | None) -> None:
        """Count a failed request for the operator's metrics."""

    def is_rate_limited(self, endpoint: Endpoint) -> bool:
        """Tell, without any I/O, whether the provider's own rate limit has lately held a call."""

    def pacer(self, endpoint: Endpoint, model: str) -> "Pacer | None":
        """Return a pacer for one call, or None if a 429 is only a failure to try again."""

    async def ask_attached(
        self, needs: Sequence[AttachedPart], revision: str | None, request: dict[str, Any]
    ) -> dict[str, Any]:
        """Send a turn or a call to a user's process that serves `needs`, and await its answer."""
