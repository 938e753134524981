"""Puts two runs side by side, and marks their differences."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Literal

from engine import limits
from engine.logs.paths import StepChange, fingerprint, path_diff, path_of
from engine.logs.run_log import EvaluationResult, RunLog, Turn
from engine.logs.steps import Logged, ToolCall
from engine.schema.content import text_of
from engine.wording import show

_ARGUMENT_CHARACTERS = 1000


class Piece(Logged):
    text: str
    changed: bool


class Line(Logged):
    """One thing said or done. A side is null where that run has no such thing."""

    turn: int
    kind: Literal["user", "tool", "guard", "reply"]
    before: list[Piece] | None
    after: list[Piece] | None
    changed: bool


class CheckChange(Logged):
    name: str
    before: str | None
    after: str | None
    """The outcome, or null where the run had no such check."""
    what_happened: str


class LogDiff(Logged):
    same_path: bool
    fingerprints: tuple[str, str]
    path: list[StepChange]
    lines: list[Line]
    """The two conversations, turn by turn."""
    checks: list[CheckChange]
    """The checks whose outcome differs."""


def log_diff(before: RunLog, after: RunLog) -> LogDiff:
    old, new = path_of(before), path_of(after)
    turns = zip_longest(before.turns, after.turns, fillvalue=Turn())
    return LogDiff(
        same_path=old == new,
        fingerprints=(fingerprint(old), fingerprint(new)),
        path=path_diff(old, new),
        lines=[line for number, pair in enumerate(turns, 1) for line in _lines(number, *pair)],
        checks=list(_check_changes(before.evaluations, after.evaluations)),
    )


def _lines(number: int, before: Turn, after: Turn) -> Iterator[Line]:
    kinds: dict[Literal["user", "tool", "guard", "reply"], list[tuple[str | None, str | None]]] = {
        "user": [(_said(before), _said(after))],
        "tool": list(_paired_calls(before, after)),
        "guard": [(_guards(before), _guards(after))],
        "reply": [(before.reply, after.reply)],
    }
    for kind, pairs in kinds.items():
        for old, new in pairs:
            if old is not None or new is not None:
                left, right = marked(old, new)
                yield Line(turn=number, kind=kind, before=left, after=right, changed=old != new)


def _said(turn: Turn) -> str | None:
    media = [f"[{part.type}: {part.file_uri}]" for part in turn.content if part.type != "text"]
    return " ".join(filter(None, [text_of(turn.content), *media])) or None


def _guards(turn: Turn) -> str | None:
    return ", ".join(f"{guard.name}: {guard.action}" for guard in turn.guards) or None


def _paired_calls(before: Turn, after: Turn) -> Iterator[tuple[str | None, str | None]]:
    old, new = ([s for s in turn.steps if isinstance(s, ToolCall)] for turn in (before, after))
    olds, news = map(_call, old), map(_call, new)
    for each in path_diff([call.tool for call in old], [call.tool for call in new]):
        yield (
            None if each.change == "added" else next(olds),
            None if each.change == "removed" else next(news),
        )
    yield from zip_longest(olds, news)


def _call(call: ToolCall) -> str:
    answer = show(call.result, _ARGUMENT_CHARACTERS) if call.status == "ok" else call.status
    return f"{call.tool} {show(call.arguments, _ARGUMENT_CHARACTERS)} → {answer}"


def marked(old: str | None, new: str | None) -> tuple[list[Piece] | None, list[Piece] | None]:
    """Split both texts into pieces, and mark the words that the other text lacks."""
    left, right = _words(old or ""), _words(new or "")
    if old == new or not left or not right or max(len(left), len(right)) > limits.DIFFED_WORDS:
        whole = [None if t is None else [Piece(text=t, changed=old != new)] for t in (old, new)]
        return whole[0], whole[1]
    matcher = SequenceMatcher(None, [w.strip() for w in left], [w.strip() for w in right])
    blocks = matcher.get_matching_blocks()
    return (
        _pieces(left, {block.a + step for block in blocks for step in range(block.size)}),
        _pieces(right, {block.b + step for block in blocks for step in range(block.size)}),
    )


def _words(text: str) -> list[str]:
    """Split a text into words, each with the space or line break that follows it."""
    words: list[str] = []
    for line in text.splitlines(keepends=True):
        *spaced, last = line.split(" ")
        words += [f"{word} " for word in spaced] + [last]
    return words


def _pieces(words: Sequence[str], shared: set[int]) -> list[Piece]:
    groups = groupby(enumerate(words), key=lambda each: each[0] not in shared)
    return [Piece(text="".join(w for _, w in group), changed=changed) for changed, group in groups]


def _check_changes(
    before: Sequence[EvaluationResult], after: Sequence[EvaluationResult]
) -> Iterator[CheckChange]:
    old, new = ({(each.name, each.expected): each for each in side} for side in (before, after))
    for key, latest in (old | new).items():
        was, now = (side[key].outcome if key in side else None for side in (old, new))
        if was != now:
            yield CheckChange(
                name=latest.name, before=was, after=now, what_happened=latest.what_happened
            )
