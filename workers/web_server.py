"""Stops the web server without losing the end of a turn, whose tools may have acted."""

import asyncio
import socket
from time import monotonic

import uvicorn
from django.conf import settings

from runs.production.running import running_turns


class WebServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Take no new request, let turns finish for a while, and answer the rest as `cut_off`.

        A second Ctrl-C ends the wait. uvicorn then gives the other requests their few seconds.
        """
        running_turns.is_stopping = True
        for listener in self.servers:
            listener.close()
        for connection in list(self.server_state.connections):
            connection.shutdown()
        deadline = monotonic() + settings.SHUTDOWN_SECONDS
        while True:
            await asyncio.sleep(0.1)  # A turn that was just claimed reaches the loop meanwhile.
            if not running_turns or self.force_exit or monotonic() >= deadline:
                break
        await running_turns.cut_off_all()
        await super().shutdown(sockets)
        await running_turns.close()
