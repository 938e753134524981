"""Provides the broker of an embedded installation: a folder with a file for each wake-up."""

from json import JSONDecodeError
from queue import Empty
from typing import Any

from kombu.transport import filesystem


class FolderChannel(filesystem.Channel):
    supports_fanout = False  # Fanout needs a shared file, which a crash can corrupt.

    def _get(self, queue: str, timeout: Any = None) -> Any:
        """Ignore a file that its sender has yet to fill, since Celery would stop on that error.

        The wake-up is dropped, since a worker also looks for runs by itself.
        """
        try:
            return super()._get(queue)  # type: ignore[no-untyped-call]
        except JSONDecodeError:
            raise Empty from None


class FolderTransport(filesystem.Transport):
    Channel = FolderChannel
