"""kombu's `filesystem://` broker, for the embedded shape, made safe against half-written files."""

from json import JSONDecodeError
from queue import Empty
from typing import Any

from kombu.transport import filesystem


class Channel(filesystem.Channel):  # type: ignore[misc]
    supports_fanout = False  # Else it keeps its bindings in one more file that can be torn.

    def _get(self, queue: str) -> Any:
        """kombu may take a file before its writer has filled it, and the error ends the worker."""
        try:
            return super()._get(queue)
        except JSONDecodeError:
            raise Empty from None  # It was a wake-up, and the worker's sweep stands in for it.


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
