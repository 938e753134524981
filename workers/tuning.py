"""Tunes the interpreter for a process that runs for long and allocates a lot."""

import gc
import sys


def tune_interpreter() -> None:
    """Tune garbage collection and thread switching. Call it once the imports are done."""
    # By default the collector walks every loaded module several times a second under load.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    # A database thread gives up the GIL for each row, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0002)
