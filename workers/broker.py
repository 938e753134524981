"""The embedded shape's broker: a folder with a file for each wake-up."""

from json import JSONDecodeError
from queue import Empty
from typing import Any

from kombu.transport import filesystem


class FolderChannel(filesystem.Channel):
    supports_fanout = False  # Else it keeps its bindings in one more file that can be torn.

    def _get(self, queue: str, timeout: Any = None) -> Any:
        """kombu may take a file that its sender has yet to fill, and Celery stops on that error.

        The wake-up is dropped, since a worker also looks for runs by itself.
        """
        try:
            return super()._get(queue)  # type: ignore[no-untyped-call]
        except JSONDecodeError:
            raise Empty from None


class FolderTransport(filesystem.Transport):
    Channel = FolderChannel
