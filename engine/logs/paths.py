"""Works out and compares paths. A run's path is the tools that it called, in order."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

from engine import limits
from engine.hashing import content_hash
from engine.logs.run_log import RunLog
from engine.logs.steps import Logged
from engine.wording import clip, listing

Mode = Literal["exact", "structural"]

_LONGEST_LOOP = 50
_STEP_CHARACTERS = 80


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


def fingerprint(path: Sequence[str], mode: Mode = "exact") -> str:
    return content_hash(shaped(path, mode))[:16]


def shaped(path: Sequence[str], mode: Mode) -> list[str]:
    """Return the path as `mode` compares it.

    In `structural` mode, steps that repeat at once count once, so a b a b c is a b c.
    """
    if mode == "exact":
        return list(path)
    kept: list[str] = []
    for step in path:
        kept.append(step)
        for size in range(1, min(len(kept) // 2, _LONGEST_LOOP) + 1):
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
