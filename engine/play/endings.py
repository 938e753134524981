"""Makes sure that every run ends with a log, whatever stopped it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from engine import limits
from engine.errors import OWN_ERROR, RunError
from engine.logs.run_log import Ending, RunLog, Status
from engine.pacing.time_limit import TimeLimit
from engine.play.context import PlayContext

logger = logging.getLogger(__name__)


class Unfinished(Exception):
    """A turn stopped without a reply, through the assistant's own doing."""

    def __init__(self, ending: Ending, reason: str, *, fails: bool = False) -> None:
        super().__init__(reason)
        self.ending = ending
        self.fails = fails  # The run then fails even if its case expects this ending.


async def run_to_end(context: PlayContext, work: Callable[[], Awaitable[None]]) -> None:
    """Do a run's work. An error, the time limit or a cancellation is written in its log."""
    log = context.log
    deadline = TimeLimit(limits.RUN_SECONDS)
    try:
        async with deadline:
            await work()
    except RunError as error:
        _stop(log, "errored", error.ending, str(error))
        log.refusing_provider, log.error_code = error.refusing_provider, error.code
    except asyncio.CancelledError:
        _stop(log, "cancelled", "cancelled", "The run was cancelled.")
    except Exception:
        if deadline.expired():
            reason = f"The run took longer than its limit of {limits.RUN_SECONDS // 60} minutes."
        else:
            logger.exception("A run met an internal error.")
            reason = OWN_ERROR
        _stop(log, "errored", "error", reason)
    context.update_totals()


def _stop(log: RunLog, status: Status, ending: Ending, reason: str) -> None:
    log.status, log.ending, log.reason, log.pending = status, ending, reason, None
