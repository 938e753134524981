"""Follows a suite run: a bar on a terminal, and an occasional plain line elsewhere."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from greenroom.api import Api
from greenroom.cli.terminal import is_terminal, note
from greenroom.errors import NoVerdict
from greenroom.results import Counts, SuiteRun
from greenroom.waiting import WaitTimer, abandon

_LINE_EVERY_SECONDS = 10


def stop_on_signals() -> None:
    """Stop on SIGINT and SIGTERM.

    CI systems send either, and a shell may have set SIGINT to be ignored.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def follow(api: Api, timer: WaitTimer, suite_run: str) -> SuiteRun:
    """Wait for the suite run and return it.

    If the wait is interrupted, cancel the suite run, since nobody would read it.
    """
    try:
        with _bar() if is_terminal(sys.stderr) else _lines() as show:
            return timer.until_ended(suite_run, show)
    except (KeyboardInterrupt, NoVerdict) as error:
        why = str(error) or "Interrupted."
    if (cancelled := abandon(api, suite_run)) is None:
        raise NoVerdict(why)
    note((why, "yellow"))
    return cancelled


def tally(counts: Counts) -> str:
    others = [name for name in ("failed", "errored", "cancelled") if counts.data[name]]
    return ", ".join(f"{counts.data[name]:,} {name}" for name in ["passed", *others])


def _standing(counts: Counts) -> str:
    return f"{counts.total - counts.pending:,} of {counts.total:,} done: {tally(counts)}"


@contextmanager
def _lines() -> Iterator[Callable[[SuiteRun], None]]:
    due = 0.0

    def show(suite: SuiteRun) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_EVERY_SECONDS
            note(_standing(suite.counts))

    yield show


@contextmanager
def _bar() -> Iterator[Callable[[SuiteRun], None]]:
    """Show a progress bar from the first report of progress, so that a quick run never imports
    rich.
    """
    bar = None

    def show(suite: SuiteRun) -> None:
        nonlocal bar
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

            columns = SpinnerColumn(), BarColumn(), "{task.description}", TimeElapsedColumn()
            console = Console(file=sys.stderr)
            bar = stack.enter_context(Progress(*columns, console=console, transient=True))
            bar.add_task("")
        counts = suite.counts
        done = counts.total - counts.pending
        bar.update(
            bar.task_ids[0], total=counts.total, completed=done, description=_standing(counts)
        )

    with ExitStack() as stack:
        yield show
