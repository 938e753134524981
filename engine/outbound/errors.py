"""Defines the error of an outbound request."""

from engine.errors import RunError


class OutboundError(RunError):
    """A request that got no whole answer."""

    def __init__(self, message: str, *, transient: bool = False, sent: bool = False) -> None:
        super().__init__(message)
        self.transient = transient  # Trying again may help.
        self.sent = sent  # The server may have acted on the request.
