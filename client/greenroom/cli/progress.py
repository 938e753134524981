"""Follows a suite run or an experiment: a bar on a terminal, and a few plain lines elsewhere."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from greenroom.api import Api
from greenroom.cli.terminal import is_terminal, note
from greenroom.errors import NoVerdict
from greenroom.results import Counts, Experiment, SuiteRun
from greenroom.waiting import WaitTimer, abandon, abandon_experiment

T = TypeVar("T")
Show = Callable[[int, int, str], None]
"""This takes how much is done, how much there is, and a line that says so."""

_LINE_EVERY_SECONDS = 10


def stop_on_signals() -> None:
    """Stop on SIGINT and SIGTERM.

    CI systems send either, and a shell may have set SIGINT to be ignored.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def follow(api: Api, timer: WaitTimer, suite_run: str) -> SuiteRun:
    return _follow(
        lambda show: timer.until_ended(suite_run, lambda suite: show(*_standing(suite.counts))),
        lambda: abandon(api, suite_run),
    )


def follow_experiment(api: Api, timer: WaitTimer, experiment: str) -> Experiment:
    return _follow(
        lambda show: timer.until_experiment_ended(experiment, lambda each: show(*_played(each))),
        lambda: abandon_experiment(api, experiment),
    )


def _follow(wait: Callable[[Show], T], cancel: Callable[[], T | None]) -> T:
    """Wait for the work and return it. If the wait is interrupted, cancel the work."""
    try:
        with _bar() if is_terminal(sys.stderr) else _lines() as show:
            return wait(show)
    except (KeyboardInterrupt, NoVerdict) as error:
        why = str(error) or "Interrupted."
    if (cancelled := cancel()) is None:
        raise NoVerdict(why)
    note((why, "yellow"))
    return cancelled


def tally(counts: Counts) -> str:
    others = [name for name in ("failed", "errored", "cancelled") if counts.data[name]]
    return ", ".join(f"{counts.data[name]:,} {name}" for name in ["passed", *others])


def _standing(counts: Counts) -> tuple[int, int, str]:
    done = counts.total - counts.pending
    return done, counts.total, f"{done:,} of {counts.total:,} done: {tally(counts)}"


def _played(experiment: Experiment) -> tuple[int, int, str]:
    runs, likely = experiment.runs, experiment.estimated_runs
    if runs < likely:
        return runs, likely, f"{runs:,} of about {likely:,} runs done"
    return runs, experiment.max_runs, f"{runs:,} of at most {experiment.max_runs:,} runs done"


@contextmanager
def _lines() -> Iterator[Show]:
    due = 0.0

    def show(done: int, total: int, line: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_EVERY_SECONDS
            note(line)

    yield show


@contextmanager
def _bar() -> Iterator[Show]:
    """Show a progress bar from the first report of progress, so that a quick run never imports
    rich.
    """
    bar = None

    def show(done: int, total: int, line: str) -> None:
        nonlocal bar
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

            columns = SpinnerColumn(), BarColumn(), "{task.description}", TimeElapsedColumn()
            console = Console(file=sys.stderr)
            bar = stack.enter_context(Progress(*columns, console=console, transient=True))
            bar.add_task("")
        bar.update(bar.task_ids[0], total=total, completed=done, description=line)

    with ExitStack() as stack:
        yield show
