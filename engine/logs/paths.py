"""Works out and compares paths. A run's path is the tools that it called, in order."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import Literal

from engine import limits
from engine.hashing import content_hash
from engine.logs.run_log import RunLog
from engine.logs.steps import Logged
from engine.wording import clip, listing

Mode = Literal["exact", "structural"]
Shape = Callable[[Sequence[str]], list[str]]

_LONGEST_LOOP = 50
_STEP_CHARACTERS = 80
_NOT_MADE = re.compile(r" \((?:refused|declined|waiting)\)\Z")


class StepChange(Logged):
    change: Literal["same", "removed", "added"]
    step: str


def path_of(log: RunLog) -> list[str]:
    """List a run's tool calls. One that was asked for but not made is marked with its status."""
    return [
        clip(call.tool, _STEP_CHARACTERS)
        + ("" if call.status in ("ok", "error") else f" ({call.status})")
        for call in log.tool_calls()
    ]


def fingerprint(path: Sequence[str]) -> str:
    return content_hash(list(path))[:16]


def shape_of(mode: Mode, is_external: Callable[[str], bool]) -> Shape:
    """Return the function that gives a path as `mode` compares it."""
    return list if mode == "exact" else partial(_without_loops, is_external=is_external)


def _without_loops(path: Sequence[str], is_external: Callable[[str], bool]) -> list[str]:
    """Count once the steps that repeat at once, so that a b a b c is a b c.

    A loop that calls an external tool is kept whole, because each round acts again.
    """
    acting = {step for step in set(path) if not _NOT_MADE.search(step) and is_external(step)}
    kept: list[str] = []
    for step in path:
        kept.append(step)
        for size in range(1, min(len(kept) // 2, _LONGEST_LOOP) + 1):
            if kept[-size] in acting:
                break
            if kept[-1 - size] == step and kept[-2 * size : -size] == kept[-size:]:
                del kept[-size:]
                break
    return kept


def path_diff(before: Sequence[str], after: Sequence[str]) -> list[StepChange]:
    old, new = before[: limits.PATH_STEPS], after[: limits.PATH_STEPS]
    changes: list[StepChange] = []
    # SequenceMatcher's shortcut, from 200 steps on, keeps a long loop from taking cubic time.
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            changes += (StepChange(change="same", step=step) for step in old[start:end])
        else:
            changes += (StepChange(change="removed", step=step) for step in old[start:end])
            changes += (StepChange(change="added", step=step) for step in new[new_start:new_end])
    return changes


def in_words(path: Sequence[str]) -> str:
    return clip(" → ".join(path), 600) or "no tool call"


def diff_in_words(changes: Sequence[StepChange]) -> str:
    """Describe the changes, as in `skips lookup (step 1) and adds refund (step 2)`."""
    said, old, new = [], 0, 0
    for each in changes:
        old, new = old + (each.change != "added"), new + (each.change != "removed")
        if each.change == "removed":
            said.append(f"skips {each.step} (step {old})")
        elif each.change == "added":
            said.append(f"adds {each.step} (step {new})")
    return listing(said) or f"differs after step {limits.PATH_STEPS:,}"
